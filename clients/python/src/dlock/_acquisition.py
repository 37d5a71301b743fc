"""One wait for one or several locks, on the background loop."""

import asyncio
import copy
import secrets
from dataclasses import dataclass
from typing import Any

from ._clock import now
from ._enclosing import enclosed
from ._engine import CLEAN_UP_SECONDS, Engine
from ._errors import Invalid, LockError, Unavailable
from ._rules import durations
from ._rules.claim import Json
from ._rules.durations import NEVER, Time
from ._rules.names import lock_object_name
from ._rules.protocol import Parting, Terms
from ._task import Caller


@dataclass(frozen=True)
class Wish:
    spec: Json
    timeout: Time


def in_order(wishes: list[Wish], namespace: str) -> list[int]:
    """Their places in the one order in which locks are taken together, so that no two such requests can deadlock."""
    objects = [(it.spec.get("lockNamespace", namespace), lock_object_name(it.spec["lock"])) for it in wishes]
    if not wishes:
        raise Invalid("lock_all got no requests: name at least one lock")
    if twice := next((wish for wish, lock in zip(wishes, objects, strict=True) if objects.count(lock) > 1), None):
        raise Invalid(f"the lock {twice.spec['lock']} is named twice, and would wait for itself: drop one")
    return sorted(range(len(wishes)), key=objects.__getitem__)


class Acquisition:
    def __init__(self, engine: Engine, wishes: list[Wish]) -> None:
        self._engine = engine
        self._wishes = wishes
        self._callers: dict[int, Caller] = {}
        self._is_withdrawn = False

    async def take(self) -> list[Caller]:
        """Gives the holds in the order named. After an error none is left."""
        began = now()
        for place in in_order(self._wishes, self._engine.namespace):
            if error := await self._take_one(place, began if self._callers else None):
                await self._give_back()
                raise copy.copy(error)
        return [caller for _, caller in sorted(self._callers.items())]

    async def withdraw(self) -> None:
        """For a caller that gives up, and waits only briefly."""
        await asyncio.wait([self._give_back()], timeout=CLEAN_UP_SECONDS)

    def _give_back(self) -> asyncio.Future[Any]:
        """No work has begun, so this also deletes the claims that were granted."""
        self._is_withdrawn = True
        return asyncio.gather(*(caller.part(Parting("Withdraw")) for caller in self._callers.values()))

    async def _take_one(self, place: int, began: Time | None) -> LockError | None:
        closed = Unavailable("the client is closed: make a new one")
        if self._is_withdrawn or self._engine.is_closed:
            return closed
        channel, wish, asked_at = self._engine.channel(), self._wishes[place], now()
        left = max(wish.timeout - (asked_at - began if began else 0), 0)
        spec = wish.spec if left == NEVER else wish.spec | {"waitTimeout": durations.write(left)}
        earlier = list(self._callers.values())
        spec = enclosed(spec, [it.claim for it in earlier])
        terms = Terms(spec, asked_at, self._engine.login.server, jitter=secrets.randbelow(256))
        caller = self._callers[place] = Caller(channel, terms)
        news: list[asyncio.Future[Any]] = [caller.outcome, *(it.lost for it in earlier)]
        await asyncio.wait(news, return_when=asyncio.FIRST_COMPLETED)
        if self._engine.is_closed:
            return closed
        if loss := next(filter(None, (it.loss() for it in earlier)), None):
            return loss
        outcome = caller.outcome.result()
        if outcome.news == "failed" and outcome.error:
            return await channel.api.explain(outcome.error, spec)
        return None if outcome.news == "granted" else closed
