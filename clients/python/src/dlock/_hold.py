"""Held locks, as their caller sees them from any thread."""

import asyncio
import copy
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from types import MappingProxyType

from typing_extensions import Self

from ._clock import now
from ._engine import submit
from ._errors import Invalid, LockError, LockLost
from ._link import log
from ._options import Seconds, to_time
from ._rules.claim import Claim, Json
from ._rules.durations import NEVER, SECOND
from ._rules.hold import HoldState
from ._rules.names import lock_object_name
from ._rules.protocol import PATIENCE, Parting
from ._task import Caller

# A holder that was cut off is probably still cut off, so its caller waits only this long.
_PATIENCE_AFTER_LOSS = 3 * SECOND

# The background loop's answer to an order.
Answer = Future[LockError | None]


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


@dataclass(frozen=True)
class _Part:
    caller: Caller
    state: HoldState
    claim: Claim

    def loss(self) -> LockLost | None:
        with self.caller.mutex:
            return self.state.loss(now())

    def is_cut_short(self) -> bool:
        with self.caller.mutex:
            return self.state.is_cut_short(now())


class BaseHold:
    """What Hold and AsyncHold have in common. With several locks, the loss of one is the loss of all."""

    def __init__(self, callers: list[Caller]) -> None:
        self._parts = [_part(caller) for caller in callers]
        self._process = os.getpid()
        self._ending = threading.Lock()
        self._has_ended = False
        self._lost: Future[LockLost] | None = None
        self.grants = tuple(_grant(part.claim) for part in self._parts)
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
        return max(min(part.state.deadline for part in self._parts) - now(), 0) / SECOND if self.valid else 0

    def check(self) -> None:
        """Raises LockLost unless the lock is still held."""
        _raise_if(self._loss())

    def on_loss(self, callback: Callable[[LockLost], object]) -> None:
        """Calls this in a new thread if the hold is lost before it is ended."""

        def notify(lost: Future[LockLost]) -> None:
            if not self._has_ended:
                threading.Thread(target=callback, args=[copy.copy(lost.result())], name="dlock-loss").start()

        self._when_lost().add_done_callback(notify)

    @property
    def _is_inherited(self) -> bool:
        return os.getpid() != self._process

    def _loss(self) -> LockLost | None:
        claim = self._parts[0].claim
        if self._is_inherited:
            return claim.lost("Forked", "it belongs to the parent of this process: acquire it anew after a fork")
        loss = next(filter(None, (part.loss() for part in self._parts)), None)
        return loss or (claim.deleted() if self._has_ended else None)

    def _when_lost(self) -> Future[LockLost]:
        async def first_loss() -> LockLost:
            lost, _ = await asyncio.wait([part.caller.lost for part in self._parts], return_when="FIRST_COMPLETED")
            return lost.pop().result()

        if loss := self._loss():
            known: Future[LockLost] = Future()
            known.set_result(loss)
            return known
        self._lost = self._lost or submit(first_loss())
        return self._lost

    def _reentry(self, lock: str) -> Json:
        self.check()
        claims = (part.claim for part in self._parts if lock_object_name(part.claim.lock) == lock_object_name(lock))
        if (claim := next(claims, None)) is None:
            raise Invalid(f"reenter is a hold of {self.lock}, and not of {lock}: pass one of the same lock")
        elsewhere = {field: claim.spec[field] for field in ["lockNamespace"] if field in claim.spec}
        return {"reenters": {"name": claim.name, "uid": claim.uid}} | elsewhere

    def _extend_ttl(self, ttl: Seconds) -> Answer:
        async def extend(length: float) -> LockError | None:
            answers = await asyncio.gather(*(part.caller.extend_ttl(length) for part in self._parts))
            return next(filter(None, (answer.error for answer in answers)), None)

        self.check()
        return submit(extend(to_time("ttl", ttl, least=SECOND)))

    def _end(self, *, is_done: bool = False, reason: str | None = None) -> Answer:
        """Only the first end counts, and none in a forked child. It is judged as of now, however late it is heard."""
        if self._is_inherited:
            return _answered(self._loss() if is_done else None)
        with self._ending:
            loss, has_ended, self._has_ended = self._loss(), self._has_ended, True
        if has_ended:
            return _answered(loss if is_done else None)
        if reason is None and loss and any(part.is_cut_short() for part in self._parts):
            reason = str(loss)
        patience = _PATIENCE_AFTER_LOSS if loss else PATIENCE
        other = Parting("Release" if reason is None else "Abandon", patience, reason)
        reports = [is_done and not loss and "once" in part.claim.spec for part in self._parts]
        error = loss or (
            self._parts[0].claim.no_key("it was released instead") if is_done and not any(reports) else None
        )
        return submit(self._part_all([Parting("Done") if it else other for it in reports], error))

    async def _part_all(self, partings: list[Parting], error: LockError | None) -> LockError | None:
        answers = await asyncio.gather(*(it.caller.part(word) for it, word in zip(self._parts, partings, strict=True)))
        # Once a key is recorded, a failed release of another lock must not have the work run again.
        reports = [answer for answer in answers if answer.news == "reported"]
        return error or next(filter(None, (answer.error for answer in reports or answers)), None)

    def _end_block(self, has_failed: bool) -> Answer:
        has_key = any("once" in part.claim.spec for part in self._parts)
        return self._end(is_done=has_key and not (has_failed or self._has_ended or self._is_inherited))


class Hold(BaseHold):
    """A held lock, renewed in the background until it is ended or lost. In `with`, it ends with the block."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _after_block(self._end_block(kind is not None).result(), kind is not None)

    def wait_lost(self, timeout: Seconds | None = None) -> LockLost | None:
        """Waits until the hold is lost or ended. Gives None if it is still valid after the time-out."""
        length = NEVER if timeout is None else to_time("timeout", timeout)
        wait([self._when_lost()], None if length == NEVER else length / SECOND)
        return copy.copy(self._loss())

    def extend_ttl(self, ttl: Seconds) -> None:
        """Renews with a longer TTL, and waits until that counts. The lock's `maxHold` caps it."""
        _raise_if(self._extend_ttl(ttl).result())

    def release(self) -> None:
        """Raises LockLost if the hold had ended before. If its time had run out, the claim is abandoned."""
        _raise_if(self._end().result())

    def abandon(self, reason: str) -> None:
        """Ends the hold with its work unfinished, so that the lock's `recovery` and `recoveryDelay` apply."""
        _raise_if(self._end(reason=_reason(reason)).result())

    def done(self) -> None:
        """Records the key of `once`, which ends the hold. After an error the work may run again."""
        _raise_if(self._end(is_done=True).result())


class AsyncHold(BaseHold):
    """A Hold for asyncio. An end that has begun goes on if its caller is cancelled."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _after_block(await asyncio.wrap_future(self._end_block(kind is not None)), kind is not None)

    async def wait_lost(self) -> LockLost:
        """Waits until the hold is lost or ended."""
        return copy.copy(await asyncio.wrap_future(self._when_lost()))

    async def extend_ttl(self, ttl: Seconds) -> None:
        """As `Hold.extend_ttl`."""
        _raise_if(await asyncio.wrap_future(self._extend_ttl(ttl)))

    async def release(self) -> None:
        """As `Hold.release`."""
        _raise_if(await asyncio.wrap_future(self._end()))

    async def abandon(self, reason: str) -> None:
        """As `Hold.abandon`."""
        _raise_if(await asyncio.wrap_future(self._end(reason=_reason(reason))))

    async def done(self) -> None:
        """As `Hold.done`."""
        _raise_if(await asyncio.wrap_future(self._end(is_done=True)))


def _raise_if(error: LockError | None) -> None:
    # A copy, since one loss may be raised in many threads.
    if error:
        raise copy.copy(error)


def _after_block(error: LockError | None, has_failed: bool) -> None:
    """Any error but a loss would have the caller repeat work that succeeded, or hide why it failed."""
    if isinstance(error, LockLost) and not has_failed:
        _raise_if(error)
    elif error:
        log.warning("after the work: %s", error)


def _reason(reason: object) -> str:
    return str(reason).encode(errors="replace").decode() or "no reason was given"


def _answered(error: LockError | None) -> Answer:
    answer: Answer = Future()
    answer.set_result(error)
    return answer


def _part(caller: Caller) -> _Part:
    state, claim = caller.task.contender.hold, caller.outcome.result().claim
    assert state and claim
    return _Part(caller, state, claim)


def _grant(claim: Claim) -> Grant:
    status = claim.status
    data = MappingProxyType(status.get("itemData", {}))
    return Grant(claim.lock, claim.name, status["token"], status.get("slot", 0), status.get("item"), data)
