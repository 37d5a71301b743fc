"""The one watch that all of a client's claims share."""

import asyncio
import secrets
from contextlib import suppress
from typing import Protocol

from ._api import REQUEST_ERRORS, Api
from ._clock import now
from ._errors import LockError
from ._rules.claim import Claim
from ._rules.durations import LONG_AGO, SECOND, Time
from ._rules.retry import Backoff

# The server ends each watch after this long, which bounds a stall that no write reveals.
_LIFETIME_SECONDS = 60
# A watch that owes an event and has been silent this long is taken for stalled.
SILENCE = SECOND
# A younger watch may only be slow to start, and is not replaced. This doubles while replacing does not help.
_SETTLING = 5 * SECOND // 2
_LONGEST_PAUSE = 2 * SECOND
# Between the reads that stand in for the watch, however many claims wait on it.
_READ_SPACING = SECOND // 10
_LOOK_SECONDS = 5


class Subscriber(Protocol):
    def on_event(self, claim: Claim, is_deleted: bool) -> None: ...

    def on_gap(self) -> None:
        """The watch began again. A claim that it does not show soon may have been deleted meanwhile."""

    def on_denial(self, error: LockError) -> None: ...


class Feed:
    """Its watch is opened again while it has subscribers. When one ends with none, it closes the connections."""

    def __init__(self, api: Api) -> None:
        self.subscribers: dict[str, Subscriber] = {}
        self.operator_seen = LONG_AGO
        self._api = api
        self._running: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[Time] | None = None
        self._looking: asyncio.Task[None] | None = None
        self._heard = self._settled = self._last_read = LONG_AGO
        self._looked_to = 0

    @property
    def is_idle(self) -> bool:
        return self._running is None

    def subscribe(self, name: str, subscriber: Subscriber) -> None:
        self.subscribers[name] = subscriber
        self._running = self._running or asyncio.create_task(self._run())

    def unsubscribe(self, name: str) -> None:
        self.subscribers.pop(name, None)
        # A release after `stop` has opened connections, which a run with no subscribers closes.
        self._running = self._running or asyncio.create_task(self._run())

    async def stop(self) -> None:
        self.subscribers.clear()
        for task in filter(None, [self._running, self._watching, self._looking]):
            task.cancel()
        self._running = self._looking = None
        await self._api.link.close()

    def replace_if_silent(self) -> bool:
        """Call when the watch owes an event. If it brings none for any claim, this replaces it and is true."""
        is_silent = now() >= self._heard + SILENCE
        if is_silent and now() >= self._settled and self._watching:
            self._watching.cancel()
        return is_silent

    def may_read(self) -> bool:
        """Whether a subscriber may read its claim now, in place of the watch."""
        is_time = now() >= self._last_read + _READ_SPACING
        if is_time:
            self._last_read = now()
        return is_time

    def look_for_operator(self, version: int) -> None:
        self._looking = self._looking or asyncio.create_task(self._look(version))

    async def _run(self) -> None:
        backoff, settling, resumes = Backoff(secrets.randbelow(256)), _SETTLING, False
        while self.subscribers:
            opened = now()
            self._settled = opened + settling + self._api.link.slack
            watching = self._watching = asyncio.create_task(self._watch(resumes))
            await asyncio.wait([watching])
            if watching.cancelled():
                self._api.link.suspect_pool()
                settling, retry_after = min(settling * 2, _LIFETIME_SECONDS * SECOND), 0.0
            else:
                settling, retry_after = _SETTLING, watching.result()
            if now() > opened + _SETTLING:
                backoff.reset()
            await asyncio.sleep((retry_after + backoff.next(_LONGEST_PAUSE)) / SECOND)
            resumes = True
        self._running = None
        await self._api.link.close()

    async def _watch(self, resumes: bool) -> Time:
        """Follows one watch to its end, and gives how long the server asks to be left alone."""
        # From version 0 the server first shows the claims that it has, so no list is needed.
        query = self._api.own_claims | {"resourceVersion": "0"}
        try:
            async with self._api.watch("lockclaims", query, _LIFETIME_SECONDS) as events:
                for subscriber in list(self.subscribers.values()) if resumes else []:
                    subscriber.on_gap()
                async for event in events:
                    self._heard = now()
                    if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                        self._pass_on(event["type"], Claim(event["object"]))
        except REQUEST_ERRORS as cause:
            failure = self._api.failure(cause)
            for subscriber in list(self.subscribers.values()) if failure.kind == "Denied" else []:
                subscriber.on_denial(failure.error)
            return failure.retry_after
        return 0

    def _pass_on(self, change: str, claim: Claim) -> None:
        # The spec has never changed, so this was a write to the status.
        if change == "MODIFIED" and claim.generation == 1:
            self.operator_seen = self._heard
        if subscriber := self.subscribers.get(claim.name):
            subscriber.on_event(claim, change == "DELETED")

    async def _look(self, version: int) -> None:
        """Nearly every write to a lock is an operator's."""
        self._looked_to = max(self._looked_to, version)
        with suppress(*REQUEST_ERRORS):
            async with self._api.watch(
                "distributedlocks", {"resourceVersion": str(self._looked_to)}, _LOOK_SECONDS
            ) as events:
                async for event in events:
                    # An old write must not count again in the next look.
                    self._looked_to = int(event["object"]["metadata"]["resourceVersion"])
                    self.operator_seen = now()
        await asyncio.sleep(1)
        self._looking = None
