"""How a hold stands, and whether its work counts as unfinished."""

from .._errors import LockLost
from .claim import GONE
from .durations import Time
from .protocol import Action, Parting, Tell
from .renewal import Renewal
from .tracker import Tracker

# The losses that a person or the lock's policy chose. After any other, nobody has decided that the lock may pass on
# with the work half done.
_DELIBERATE = {"Revoked", "Preempted", "MaxHoldExceeded", "LockLost", "Released", "Done", GONE}


class HoldState:
    """A hold, as far as its client knows. A loss is for good."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.deadline = tracker.window.end
        self.lost: LockLost | None = None
        self.extension: Renewal | None = None
        self._is_unclean = False

    def loss(self, now: Time) -> LockLost | None:
        """Why the work must stop at `now`, if it must."""
        return self.lost or (self._overdue() if now >= self.deadline else None)

    def is_cut_short(self, now: Time) -> bool:
        """Whether work that stops at `now` counts as unfinished."""
        return self._is_unclean or (self.lost is None and now >= self.deadline)

    def needs_tracking(self) -> bool:
        """The time that a revoked holder has to stop in ends early if its claim is deleted."""
        return self.lost is None or (self.tracker.claim.phase == "Revoked" and not self.tracker.is_gone)

    def timers(self) -> list[Time]:
        calls = [self.tracker.next_call_at()] if self.needs_tracking() else []
        return [self.deadline, *calls, *(self.extension.own_timers() if self.extension else [])]

    def update(self, now: Time, is_called_off: bool) -> None:
        tracker, claim = self.tracker, self.tracker.claim
        if self.lost and claim.is_final:
            self.lost = tracker.loss()
        elif self.lost:
            self.lost = claim.deleted() if tracker.is_gone or claim.is_deleting else self.lost
        # Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
        elif loss := tracker.loss() or self.loss(now):
            # In this order, since other threads read both.
            self._is_unclean = now >= self.deadline or loss.reason not in _DELIBERATE
            self.lost = loss
        else:
            self.deadline, self.lost = tracker.window.end, claim.deleted() if is_called_off else None

    def poll(self, now: Time) -> list[Action]:
        actions: list[Action] = []
        if self.extension and (answer := Tell("extended", self.lost) if self.lost else self.extension.poll(now)):
            actions, self.extension = [answer], None
        return [*actions, *self.tracker.poll(now)] if self.needs_tracking() else actions

    def end(self, parting: Parting) -> Parting:
        """The caller has let go, so whoever still looks at the hold must stop. Gives what is to become of the claim."""
        self.lost = self.lost or self.tracker.claim.deleted()
        is_unfinished = parting.word == "ReleaseUnlessCutShort" and self._is_unclean
        return Parting("Abandon", parting.patience, str(self.lost)) if is_unfinished else parting

    def _overdue(self) -> LockLost:
        claim, failure = self.tracker.claim, self.tracker.failure
        if failure:
            why = f"no renewal got through within its TTL: {failure.error}"
        elif "confirmedGeneration" in claim.status:
            why = "no renewal was confirmed within its TTL: check the operator and the lock's backend"
        else:
            why = "no renewal got through within its TTL: the network or this process stalled"
        return claim.lost("DeadlinePassed", why)
