"""The one watch that all of a client's claims share."""

import asyncio
import secrets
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


class Subscriber(Protocol):
    def on_event(self, claim: Claim, is_deleted: bool) -> None: ...

    def on_gap(self) -> None:
        """The watch began again. A claim that it does not show soon may have been deleted meanwhile."""

    def on_denial(self, error: LockError) -> None: ...


class Feed:
    """Its watch is opened again while it has subscribers."""

    def __init__(self, api: Api) -> None:
        self.subscribers: dict[str, Subscriber] = {}
        self._api = api
        self._running: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[Time] | None = None
        self._heard = self._settled = self._last_read = LONG_AGO

    @property
    def is_idle(self) -> bool:
        return self._running is None

    def subscribe(self, name: str, subscriber: Subscriber) -> None:
        self.subscribers[name] = subscriber
        self._running = self._running or asyncio.create_task(self._run())

    async def stop(self) -> None:
        self.subscribers.clear()
        for task in filter(None, [self._running, self._watching]):
            task.cancel()
        self._running = None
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

    async def _watch(self, resumes: bool) -> Time:
        """Follows one watch to its end, and gives how long the server asks to be left alone."""
        try:
            async with self._api.watch(_LIFETIME_SECONDS) as events:
                for subscriber in list(self.subscribers.values()) if resumes else []:
                    subscriber.on_gap()
                async for event in events:
                    self._heard = now()
                    if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                        claim = Claim(event["object"])
                        if owner := self.subscribers.get(claim.name):
                            owner.on_event(claim, event["type"] == "DELETED")
        except REQUEST_ERRORS as cause:
            failure = self._api.failure(cause)
            for subscriber in list(self.subscribers.values()) if failure.kind == "Denied" else []:
                subscriber.on_denial(failure.error)
            return failure.retry_after
        return 0
