"""The thread that does all the requests of one process, and each client's part in it."""

import asyncio
import atexit
import os
import selectors
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from ._api import Api
from ._link import Link
from ._login import Login
from ._rules.contender import Contender
from ._rules.protocol import Parting
from ._task import Channel

T = TypeVar("T")

# How long a caller that gives up waits for its claim to go. The attempts go on after that.
CLEAN_UP_SECONDS = 2

# By process. A child keeps its parent's, unused: collecting them would act on sockets that the parent still has.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_channels: dict[int, set[Channel]] = {}


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        # An epoll set is shared with a forked child, which could then change what the parent waits for.
        loop = asyncio.SelectorEventLoop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="dlock", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Runs it on the background loop, to its end even if its caller stops waiting."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def pass_on(ended: Future[T]) -> None:
        if error := ended.exception():
            done.set_exception(error)
        else:
            done.set_result(ended.result())

    asyncio.run_coroutine_threadsafe(work, _loop()).add_done_callback(pass_on)
    return done


class Engine:
    def __init__(self, login: Login, namespace: str) -> None:
        self.login = login
        self.namespace = namespace
        self.is_closed = False
        self._channels: dict[int, Channel] = {}

    def channel(self) -> Channel:
        """Call it on the background loop. A forked child gets its own connections, watch and label."""
        if os.getpid() not in self._channels:
            self._channels[os.getpid()] = Channel(Api(Link(self.login), self.namespace))
        channel, in_use = self._channels[os.getpid()], _channels.setdefault(os.getpid(), set())
        if channel not in in_use:
            in_use -= {other for other in in_use if other.feed.is_idle}
            in_use.add(channel)
        return channel

    def close(self) -> Future[None]:
        self.is_closed = True
        return submit(self._close())

    async def _close(self) -> None:
        channel = self.channel()
        for task in list(channel.tasks):
            task.step(Contender.call_off)
        await _withdraw_waiters(channel)
        await channel.feed.stop()


async def _withdraw_waiters(channel: Channel) -> None:
    """Holds are left as they are, since their work may still run. Their TTL ends them."""
    for task in [task for task in channel.tasks if not task.contender.hold]:
        task.caller.part(Parting("Withdraw"))
    # A waiter for several locks then gives back those that it had, so this looks again and again.
    for _ in range(CLEAN_UP_SECONDS * 100):
        if not channel.tasks:
            return
        await asyncio.sleep(0.01)
        if all(task.caller.last_answer.done() for task in channel.tasks if task.contender.has_last_word):
            return


@atexit.register
def _leave_no_waiter_behind() -> None:
    async def leave() -> None:
        await asyncio.gather(*map(_withdraw_waiters, _channels[os.getpid()]))

    if os.getpid() in _channels:
        submit(leave()).result()
