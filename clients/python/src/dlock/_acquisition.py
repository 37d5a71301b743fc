"""One wait for one or several locks, or for a hold that was handed over, on the background loop."""

import asyncio
import copy
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._background import start
from ._clock import now
from ._enclosing import enclosed
from ._engine import CLEAN_UP_SECONDS, Engine, closed
from ._errors import Invalid, LockError
from ._events import Story
from ._handover import Ticket
from ._rules import durations
from ._rules.claim import Claim, Json
from ._rules.durations import NEVER, Time
from ._rules.names import lock_object_name
from ._rules.protocol import Parting, Terms
from ._task import Caller
from ._waits import run, run_async, run_or_start


@dataclass(frozen=True)
class Wish:
    spec: Json
    timeout: Time
    # If a function names the lock, this replaces `spec` at each call.
    spec_for_call: Callable[..., Json] | None = None


def in_order(wishes: list[Wish], namespace: str) -> list[int]:
    """Their places in the one order in which locks are taken together, so that no two such requests can deadlock."""
    objects = [(it.spec.get("lockNamespace", namespace), lock_object_name(it.spec["lock"])) for it in wishes]
    if twice := next((wish for wish, lock in zip(wishes, objects, strict=True) if objects.count(lock) > 1), None):
        raise Invalid(f"the lock {twice.spec['lock']} is named twice, and would wait for itself: drop one")
    return sorted(range(len(wishes)), key=objects.__getitem__)


class Acquisition:
    def __init__(self, engine: Engine, wanted: list[Wish] | Ticket) -> None:
        self._engine = engine
        self._wanted = wanted
        self._callers: dict[int, Caller] = {}
        # Of the lock that is waited for.
        self._story: Story | None = None
        self._is_withdrawn = False

    def wait(self) -> list[Caller]:
        """Gives the holds in the order named. After an error or an interrupt none is left."""
        try:
            return run(self._take)
        except BaseException:
            run_or_start(self._withdraw)
            raise

    async def wait_async(self) -> list[Caller]:
        try:
            return await run_async(self._take)
        except GeneratorExit:
            start(self._withdraw)
            raise
        except BaseException:
            await run_async(self._withdraw)
            raise

    async def _take(self) -> list[Caller]:
        began = now()
        try:
            if isinstance(self._wanted, Ticket):
                await self._take_over(self._wanted)
            else:
                for place in in_order(self._wanted, self._engine.namespace):
                    await self._file(place, self._wanted[place], began if self._callers else None)
        except LockError as error:
            await self._give_back(error)
            raise copy.copy(error) from None
        return [caller for _, caller in sorted(self._callers.items())]

    async def _withdraw(self) -> None:
        """For a caller that gives up, and waits only briefly."""
        await asyncio.wait([self._give_back(None)], timeout=CLEAN_UP_SECONDS)

    def _give_back(self, failure: LockError | None) -> asyncio.Future[Any]:
        """No work has begun, so this also deletes the claims that were granted. One that was taken over stays."""
        parting = Parting("Detach" if isinstance(self._wanted, Ticket) else "Withdraw")
        self._is_withdrawn = True
        if self._story:
            self._story.end(failure)
        return asyncio.gather(*(caller.part(parting) for caller in self._callers.values()))

    async def _file(self, place: int, wish: Wish, began: Time | None) -> None:
        story, asked_at = self._begin_story(wish.spec), now()
        left = max(wish.timeout - (asked_at - began if began else 0), 0)
        spec = wish.spec if left == NEVER else wish.spec | {"waitTimeout": durations.write(left)}
        await self._await_grant(place, story, enclosed(spec, [it.claim for it in self._callers.values()]), asked_at)

    async def _take_over(self, ticket: Ticket) -> None:
        api = self._engine.channel().api

        async def attempt(timeout: Time) -> tuple[Story, Claim]:
            self._check_open()
            claim = await ticket.read(api, timeout)
            # A caller that has given up must not spend the text.
            self._check_open()
            return self._story or self._begin_story(claim.spec), await ticket.use(api, claim, timeout)

        story, claim = await api.repeat(attempt)
        await self._await_grant(0, story, claim.spec, now(), claim)

    async def _await_grant(self, place: int, story: Story, spec: Json, began: Time, own: Claim | None = None) -> None:
        self._check_open()
        channel, earlier = self._engine.channel(), list(self._callers.values())
        terms = Terms(spec, began, self._engine.login.server, jitter=secrets.randbelow(256))
        caller = self._callers[place] = Caller(channel, terms, story, own)
        news: list[asyncio.Future[Any]] = [caller.outcome, *(it.lost for it in earlier)]
        await asyncio.wait(news, return_when=asyncio.FIRST_COMPLETED)
        self._check_open()
        if loss := next(filter(None, (it.loss() for it in earlier)), None):
            raise loss
        outcome = caller.outcome.result()
        if outcome.news != "granted":
            raise (
                await channel.api.explain(outcome.error, spec)
                if outcome.news == "failed" and outcome.error
                else closed()
            )

    def _begin_story(self, spec: Json) -> Story:
        self._story = Story(self._engine.observer, spec["lock"], spec.get("lockNamespace", self._engine.namespace))
        return self._story

    def _check_open(self) -> None:
        if self._is_withdrawn or self._engine.is_closed:
            raise closed()
