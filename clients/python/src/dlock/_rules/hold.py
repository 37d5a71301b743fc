"""How a hold stands, and whether its work counts as unfinished."""

from .._errors import LockLost
from .claim import GONE
from .durations import Time
from .tracker import Tracker

# The losses that a person or the lock's policy chose. After any other, nobody has decided that the lock may pass on
# with the work half done.
_DELIBERATE = {"Revoked", "Preempted", "MaxHoldExceeded", "LockLost", "Released", "Done", GONE}


class HoldState:
    """A hold, as far as its client knows. A loss is for good."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.deadline = tracker.window.start + tracker.window.ttl
        self.lost: LockLost | None = None
        self._is_unclean = False

    def loss(self, now: Time) -> LockLost | None:
        """Why the work must stop at `now`, if it must."""
        return self.lost or (self._overdue() if now >= self.deadline else None)

    def is_cut_short(self, now: Time) -> bool:
        """Whether work that stops at `now` counts as unfinished."""
        return self._is_unclean or (self.lost is None and now >= self.deadline)

    def unfinished(self) -> str | None:
        """The reason to abandon the claim in place of a release."""
        return str(self.lost) if self._is_unclean else None

    def needs_tracking(self) -> bool:
        """The time that a revoked holder has to stop in ends early if its claim is deleted."""
        return self.lost is None or (self.tracker.claim.phase == "Revoked" and not self.tracker.is_gone)

    def update(self, now: Time) -> None:
        tracker, claim = self.tracker, self.tracker.claim
        if self.lost is None:
            # Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
            if loss := tracker.loss() or self.loss(now):
                # In this order, since other threads read both.
                self._is_unclean = now >= self.deadline or loss.reason not in _DELIBERATE
                self.lost = loss
            else:
                self.deadline = tracker.window.start + tracker.window.ttl
        elif claim.is_final:
            self.lost = tracker.loss()
        elif tracker.is_gone or claim.is_deleting:
            self.lost = claim.deleted()

    def end(self) -> None:
        """The caller has let go, so whoever still looks at the hold must stop."""
        self.lost = self.lost or self.tracker.claim.deleted()

    def _overdue(self) -> LockLost:
        claim, failure = self.tracker.claim, self.tracker.failure
        if failure:
            why = f"no renewal got through within its TTL: {failure.error}"
        elif "confirmedGeneration" in claim.status:
            why = "no renewal was confirmed within its TTL: check the operator and the lock's backend"
        else:
            why = "no renewal got through within its TTL: the network or this process stalled"
        return claim.lost("DeadlinePassed", why)
