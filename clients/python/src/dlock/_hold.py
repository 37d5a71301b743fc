"""Held locks, as their caller sees them from any thread."""

import asyncio
import copy
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

from typing_extensions import Self

from ._background import Work, run, run_async, run_or_start, start
from ._clock import now
from ._errors import Invalid, LockError, LockLost
from ._link import log
from ._options import Seconds, to_time
from ._rules.claim import Claim, Json
from ._rules.durations import NEVER, SECOND, Time
from ._rules.names import lock_object_name
from ._rules.protocol import PATIENCE, Parting
from ._task import Caller

# A holder that was cut off is probably still cut off, so its caller waits only this long.
_PATIENCE_AFTER_LOSS = 3 * SECOND


@dataclass(frozen=True)
class Grant:
    """What one lock gave."""

    lock: str
    claim: str
    """The name of the LockClaim, as `kubectl get lc` shows it."""
    token: int
    """The fencing token: above that of every earlier holder of this lock."""
    slot: int
    """The lowest number from 0 that no other holder had at the grant."""
    item: str | None
    """Its item, if the lock is a pool."""
    item_data: Mapping[str, str]


class BaseHold:
    """What Hold and AsyncHold have in common. With several locks, the loss of one is the loss of all."""

    def __init__(self, callers: list[Caller]) -> None:
        self._callers = callers
        self._process = os.getpid()
        # For each call that ends the hold, its last word to each lock. Only the first call's counts.
        self._endings: list[list[Parting]] = []
        self.grants = tuple(_grant(caller.claim) for caller in callers)
        """Each lock's grant, in the order named. The fields below are those of the first."""
        first = self.grants[0]
        self.lock, self.claim, self.token, self.slot = first.lock, first.claim, first.token, first.slot
        self.item, self.item_data = first.item, first.item_data

    def __repr__(self) -> str:
        return f"<{type(self).__name__} lock={self.lock!r} token={self.token} valid={self.valid}>"

    @property
    def valid(self) -> bool:
        """Whether the lock is still held. It reads the clock and makes no request."""
        return self._loss() is None

    @property
    def valid_for(self) -> float:
        """The seconds that the hold lasts if no more renewals get through: 0 once lost, `math.inf` with no expiry."""
        left = min(caller.state.deadline for caller in self._callers) - now()
        return max(left, 0) / SECOND if self.valid else 0

    def check(self) -> None:
        """Raises LockLost unless the lock is still held."""
        _raise_if(self._loss())

    def on_loss(self, callback: Callable[[LockLost], object]) -> None:
        """Calls this in a new thread if the hold is lost before it is ended."""

        def notify(wait: asyncio.Task[LockLost | None]) -> None:
            if not self._endings:
                threading.Thread(target=callback, args=[wait.result()], name="dlock-loss", daemon=False).start()

        start(self._await_loss, notify)

    @property
    def _is_inherited(self) -> bool:
        return os.getpid() != self._process

    def _loss(self) -> LockLost | None:
        claim = self._callers[0].claim
        if self._is_inherited:
            return claim.lost("Forked", "it belongs to the parent of this process: acquire it anew after a fork")
        loss = next(filter(None, (caller.loss() for caller in self._callers)), None)
        return loss or (claim.deleted() if self._endings else None)

    async def _await_loss(self, timeout: Time = NEVER) -> LockLost | None:
        if self.valid:
            seconds = None if timeout == NEVER else timeout / SECOND
            await asyncio.wait([it.lost for it in self._callers], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return copy.copy(self._loss())

    def _reentry(self, lock: str) -> Json:
        self.check()
        claims = (it.claim for it in self._callers if lock_object_name(it.claim.lock) == lock_object_name(lock))
        if (claim := next(claims, None)) is None:
            raise Invalid(f"reenter is a hold of {self.lock}, and not of {lock}: pass one of the same lock")
        elsewhere = {field: claim.spec[field] for field in ["lockNamespace"] if field in claim.spec}
        return {"reenters": {"name": claim.name, "uid": claim.uid}} | elsewhere

    async def _extend_ttl(self, ttl: Seconds) -> None:
        length = to_time("ttl", ttl, least=SECOND)
        self.check()
        for answer in await asyncio.gather(*(caller.extend_ttl(length) for caller in self._callers)):
            _raise_if(answer.error)

    def _end(self, *, is_done: bool = False, reason: str | None = None) -> Work[LockError | None]:
        """Decides by the clock's reading now whether the work ended in time, and gives the requests that follow."""
        loss = self._loss()
        if reason is None and loss and any(caller.was_cut_short for caller in self._callers):
            reason = str(loss)
        other = Parting("Release" if reason is None else "Abandon", _PATIENCE_AFTER_LOSS if loss else PATIENCE, reason)
        reports = [is_done and not loss and "once" in caller.claim.spec for caller in self._callers]
        partings = [Parting("Done") if is_report else other for is_report in reports]
        self._endings.append(partings)
        error: LockError | None = loss
        if is_done and not any(reports):
            error = loss or self._callers[0].claim.no_key("it was released instead")

        async def end() -> LockError | None:
            if self._is_inherited:
                return error if is_done else None
            # A later call repeats the first one's words, in case an interrupt kept those from being sent.
            words = zip(self._callers, self._endings[0], strict=True)
            answers = await asyncio.gather(*(caller.part(word) for caller, word in words))
            if partings is not self._endings[0]:
                return (loss or self._loss()) if is_done else None
            # Once a key is recorded, a failed release of another lock must not have the work run again.
            answers = [answer for answer in answers if answer.news == "reported"] or answers
            return error or next(filter(None, (answer.error for answer in answers)), None)

        return end

    def _enter_block(self) -> Self:
        if self._endings or self._is_inherited:
            self.check()
        return self

    def _end_block(self, has_failed: bool) -> Work[LockError | None]:
        has_key = any("once" in caller.claim.spec for caller in self._callers)
        return self._end(is_done=has_key and not (has_failed or self._endings or self._is_inherited))


class Hold(BaseHold):
    """A held lock, renewed in the background until it is ended or lost. In `with`, it ends with the block."""

    def __enter__(self) -> Self:
        return self._enter_block()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            error = run_or_start(self._end_block(kind is not None))
        except BaseException:
            # An interrupt may have come before the request, and nobody else would release the lock.
            start(self._end())
            raise
        _after_block(error, kind is not None)

    def wait_lost(self, timeout: Seconds | None = None) -> LockLost | None:
        """Waits until the hold is lost or ended. Gives None if it is still valid after the time-out."""
        return run(partial(self._await_loss, NEVER if timeout is None else to_time("timeout", timeout)))

    def extend_ttl(self, ttl: Seconds) -> None:
        """Renews with a longer TTL, and waits until the operator confirms it. The lock's `maxHold` caps it."""
        run(partial(self._extend_ttl, ttl))

    def release(self) -> None:
        """Raises LockLost if the hold had been lost. If its time had run out, the claim is abandoned."""
        _raise_if(run_or_start(self._end()))

    def abandon(self, reason: str) -> None:
        """Ends the hold with its work unfinished, so that the lock's `recovery` and `recoveryDelay` apply."""
        _raise_if(run_or_start(self._end(reason=_reason(reason))))

    def done(self) -> None:
        """Records the key of `once`, which ends the hold. After an error the work may run again."""
        _raise_if(run_or_start(self._end(is_done=True)))


class AsyncHold(BaseHold):
    """A Hold for asyncio. An end that has begun goes on if its caller is cancelled."""

    async def __aenter__(self) -> Self:
        return self._enter_block()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _after_block(await run_async(self._end_block(kind is not None)), kind is not None)

    async def wait_lost(self) -> LockLost:
        """Waits until the hold is lost or ended."""
        loss = await run_async(self._await_loss, ends_with_caller=True)
        assert loss
        return loss

    async def extend_ttl(self, ttl: Seconds) -> None:
        """As `Hold.extend_ttl`."""
        await run_async(partial(self._extend_ttl, ttl))

    async def release(self) -> None:
        """As `Hold.release`."""
        _raise_if(await run_async(self._end()))

    async def abandon(self, reason: str) -> None:
        """As `Hold.abandon`."""
        _raise_if(await run_async(self._end(reason=_reason(reason))))

    async def done(self) -> None:
        """As `Hold.done`."""
        _raise_if(await run_async(self._end(is_done=True)))


def _raise_if(error: LockError | None) -> None:
    # A copy, since one loss may be raised in many threads.
    if error:
        raise copy.copy(error)


def _after_block(error: LockError | None, has_failed: bool) -> None:
    """Raises only a loss, and never over the block's own exception. For a failed release, work would be repeated."""
    if isinstance(error, LockLost) and not has_failed:
        _raise_if(error)
    elif error:
        log.warning("after the work: %s", error)


def _reason(reason: object) -> str:
    return str(reason).encode(errors="replace").decode() or "no reason was given"


def _grant(claim: Claim) -> Grant:
    status = claim.status
    data = MappingProxyType(status.get("itemData", {}))
    return Grant(claim.lock, claim.name, status["token"], status.get("slot", 0), status.get("item"), data)
