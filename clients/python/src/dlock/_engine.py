"""One client's part in the background thread, from its first request to its end."""

import asyncio
import atexit
import os

from ._api import Api
from ._errors import Unavailable
from ._events import Observer
from ._link import Link
from ._login import Login
from ._rules.protocol import Parting
from ._task import Channel
from ._waits import run

# How long a caller that gives up waits for its claim to go. The attempts go on after that.
CLEAN_UP_SECONDS = 2

# Those that are in use, by process.
_channels: dict[int, set[Channel]] = {}


class Engine:
    def __init__(self, login: Login, observer: Observer | None) -> None:
        self.login = login
        self.namespace = login.namespace
        self.observer = observer
        self.is_closed = False
        self._channels: dict[int, Channel] = {}

    def channel(self) -> Channel:
        """Call it in the background. A forked child gets its own connections, watch and label."""
        if os.getpid() not in self._channels:
            self._channels[os.getpid()] = Channel(Api(Link(self.login), self.namespace))
        channel, in_use = self._channels[os.getpid()], _channels.setdefault(os.getpid(), set())
        if channel not in in_use:
            in_use -= {other for other in in_use if other.feed.is_idle}
            in_use.add(channel)
        return channel

    async def close(self) -> None:
        self.is_closed, channel = True, self.channel()
        for task in list(channel.tasks):
            task.caller.call_off("ClientClosed", "its client was closed")
        await _withdraw_waiters(channel)
        await channel.feed.stop()


def closed() -> Unavailable:
    return Unavailable("the client is closed: make a new one")


async def _withdraw_waiters(channel: Channel) -> None:
    """Holds are left as they are, since their work may still run."""
    for task in [task for task in channel.tasks if not task.contender.hold]:
        task.caller.story.end(closed())
        task.caller.part(Parting("Withdraw"))
    # A waiter for several locks then gives back those that it had, so this looks again and again.
    for _ in range(CLEAN_UP_SECONDS * 100):
        if not channel.tasks:
            return
        await asyncio.sleep(0.01)
        if all(task.caller.last_answer.done() for task in channel.tasks if task.contender.parting):
            return


@atexit.register
def _leave_no_waiter_behind() -> None:
    async def leave() -> None:
        await asyncio.gather(*map(_withdraw_waiters, _channels[os.getpid()]))

    if os.getpid() in _channels:
        run(leave)
