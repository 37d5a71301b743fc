"""Held locks, as their caller sees them from any thread."""

import asyncio
import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

from typing_extensions import Self

from ._background import Work, log, start
from ._clock import now
from ._errors import Invalid, LockError, LockLost
from ._handover import text_of
from ._options import Seconds, to_time
from ._rules.claim import Claim, Json
from ._rules.durations import NEVER, SECOND, Time
from ._rules.names import lock_object_name
from ._rules.protocol import Parting
from ._task import Caller
from ._waits import run, run_async, run_or_start, run_then

# The most that a caller waits for the end of a lost hold. Its successor may be at work, so it must hear of the loss.
_PATIENCE_AFTER_LOSS = SECOND // 2
_DETACH = [Parting("Detach")]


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
        self._was_interrupted = False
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
        return self._time_left() / SECOND if self.valid else 0

    def check(self) -> None:
        """Raises LockLost unless the lock is still held."""
        _raise_if(self._loss())

    def on_loss(self, callback: Callable[[LockLost], object]) -> None:
        """Calls this if the hold is lost before it is ended: in a new thread, or under gevent in a new greenlet."""

        def notify(loss: LockLost | None) -> None:
            if loss and not self._endings:
                callback(loss)

        run_then(self._await_loss, notify)

    @property
    def _is_inherited(self) -> bool:
        return os.getpid() != self._process

    @property
    def _is_handed_over(self) -> bool:
        return bool(self._endings) and self._endings[0] == _DETACH

    def _time_left(self) -> Time:
        return max(min(caller.state.deadline for caller in self._callers) - now(), 0)

    def _loss(self) -> LockLost | None:
        claim = self._callers[0].claim
        if self._is_inherited:
            return claim.lost("Forked", "it belongs to the parent of this process: acquire it anew after a fork")
        if self._is_handed_over:
            return claim.lost("HandedOver", "its hold was handed over")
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
        if self._is_handed_over:
            return self._detach
        loss = self._loss()
        if reason is None and loss and any(caller.was_cut_short for caller in self._callers):
            reason = str(loss)
        other = Parting("Release" if reason is None else "Abandon", reason=reason)
        reports = [is_done and not loss and "once" in caller.claim.spec for caller in self._callers]
        partings = [Parting("Done") if is_report else other for is_report in reports]
        self._endings.append(partings)
        error: LockError | None = loss
        if is_done and not any(reports):
            error = loss or Invalid(
                f"the claim {self.claim} was made without once, so it has no key to record: it was released instead"
            )

        async def end() -> LockError | None:
            if self._is_inherited:
                return error if is_done else None
            # A later call repeats the first one's words, in case an interrupt kept those from being sent.
            words = zip(self._callers, self._endings[0], strict=True)
            last_answers = [caller.part(word) for caller, word in words]
            if loss:
                await asyncio.wait(last_answers, timeout=min(_PATIENCE_AFTER_LOSS, self._time_left()) / SECOND)
                return loss if is_done or partings is self._endings[0] else None
            answers = await asyncio.gather(*last_answers)
            if partings is not self._endings[0]:
                return self._loss() if is_done else None
            # Once a key is recorded, a failed release of another lock must not have the work run again.
            answers = [answer for answer in answers if answer.news == "reported"] or answers
            return error or next(filter(None, (answer.error for answer in answers)), None)

        return end

    def _hand_over(self) -> Work[str]:
        if len(self._callers) > 1:
            raise Invalid("a hold of several locks cannot be handed over: acquire each by itself")
        loss = self._loss()
        if not loss:
            self._endings.append(own := list(_DETACH))
            # Another thread may have ended the hold at the same moment.
            loss = None if self._endings[0] is own else self._loss()
        end = self._end()

        async def hand_over() -> str:
            await end()
            _raise_if(loss)
            return text_of(self._callers[0].claim)

        return hand_over

    async def _detach(self) -> None:
        if not self._is_inherited:
            await asyncio.wait([self._callers[0].part(*_DETACH)])

    def _enter_block(self) -> Self:
        if self._endings or self._is_inherited:
            self.check()
        return self

    def _end_block(self, has_failed: bool) -> Work[LockError | None]:
        is_done = any("once" in caller.claim.spec for caller in self._callers)
        is_done &= not (has_failed or self._endings or self._is_inherited)
        if is_done and self._was_interrupted and self.valid:
            log.warning("the work under the lock %s was cancelled, so its key is not recorded", self.lock)
        return self._end(is_done=is_done and not self._was_interrupted)

    def _after_block(self, error: LockError | None, has_failed: bool) -> None:
        """Raises only a loss, and never over the block's own exception. A failed release must not repeat work."""
        if isinstance(error, LockLost) and not has_failed:
            _raise_if(error)
        # An earlier loss has been logged.
        elif error and not any(error is caller.loss() for caller in self._callers):
            log.warning("after the work: %s", error)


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
        self._after_block(error, kind is not None)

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

    def hand_over(self) -> str:
        """Ends this object, but keeps the lock until its TTL ends. `take_over` makes a hold of the text, once."""
        return run(self._hand_over())


class AsyncHold(BaseHold):
    """A Hold for asyncio. An end that has begun goes on if its caller is cancelled."""

    _task: asyncio.Task[Any] | None = None
    _earlier_cancellations = 0

    async def __aenter__(self) -> Self:
        self._task = asyncio.current_task()
        self._earlier_cancellations = cancellations(self._task)
        return self._enter_block()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._was_interrupted |= cancellations(self._task) > self._earlier_cancellations
        self._after_block(await run_async(self._end_block(kind is not None)), kind is not None)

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

    async def hand_over(self) -> str:
        """As `Hold.hand_over`."""
        return await run_async(self._hand_over())


def cancellations(task: asyncio.Task[Any] | None) -> int:
    """How many times it was asked to stop, leaving out time-outs that have been handled. Python 3.10 does not count."""
    return getattr(task, "cancelling", int)()


def _raise_if(error: LockError | None) -> None:
    # A copy, since one loss may be raised in many threads.
    if error:
        raise copy.copy(error)


def _reason(reason: object) -> str:
    return str(reason).encode(errors="replace").decode() or "no reason was given"


def _grant(claim: Claim) -> Grant:
    status = claim.status
    data = MappingProxyType(status.get("itemData", {}))
    return Grant(claim.lock, claim.name, status["token"], status.get("slot", 0), status.get("item"), data)
