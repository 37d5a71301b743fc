"""Deleting or abandoning a claim: that very one, and never deleting one that ended uncleanly or has a key to record."""

from typing import NamedTuple

from .._errors import LockError
from .claim import Claim
from .durations import NEVER, Time
from .protocol import PERSISTENCE, READ, Call, Failure, Parting, Reply, Send, Terms
from .retry import Retry

# A grant or a renewal explains this many conflicts, which must not delay a hand-off.
_EXPECTED_CONFLICTS = 3
_MOST_REASON_CHARS = 1024


class Outcome(NamedTuple):
    """If the goal was reached, the error is the loss that the claim showed, if any. Otherwise it says why not."""

    is_reached: bool
    error: LockError | None


class Leaving:
    def __init__(self, terms: Terms, goal: Parting, claim: Claim, now: Time) -> None:
        """The goal is to withdraw, release or abandon."""
        self.is_over = False
        self._terms = terms
        self._goal = goal
        self._claim = claim
        self._retry = Retry(now, goal.patience, terms.jitter, through_denials=True)
        # The delete met another version, so the next call is a read.
        self._needs_read = False
        self._conflicts = 0
        self._delete_may_have_landed = False
        # When the caller is answered in any case. NEVER once it has been.
        self._answer_by = now + goal.patience
        self._outcome: Outcome | None = None
        self._is_persisting = False
        self._end_if_nothing_to_do()

    def next_wake(self) -> Time:
        return min(self._retry.next_at, self._answer_by + self._terms.slack)

    def take_outcome(self, now: Time) -> Outcome | None:
        """Gives the caller's answer, once."""
        if self._answer_by == NEVER or (self._outcome is None and now < self._answer_by + self._terms.slack):
            return None
        self._answer_by = NEVER
        return self._outcome or Outcome(False, self._terms.no_answer())

    def poll(self, now: Time) -> list[Send]:
        timeout, reason = self._retry.begin(now), self._goal.reason
        if timeout is None:
            return []
        if self._needs_read:
            call = READ
        elif reason is not None:
            call = Call("Abandon", self._claim, {"abandon": reason[:_MOST_REASON_CHARS]})
        else:
            call = Call("Delete", self._claim)
        return [Send(call, timeout, can_wait=self._goal.word == "Withdraw")]

    def take_reply(self, call: Call, reply: Reply, now: Time) -> None:
        if isinstance(reply, Failure):
            self._take_failure(call, reply, now)
        elif isinstance(reply, Claim) and call.verb == "Abandon":
            self._end(reply.loss() if _ended_otherwise(reply) else None)
        elif isinstance(reply, Claim) and reply.uid == self._claim.uid:
            self._claim, self._needs_read, self._delete_may_have_landed = reply, False, False
            self._retry.next_at = now
            self._end_if_nothing_to_do()
        elif reply == "Deleted" or self._delete_may_have_landed:
            self._end(self._claim.loss())
        else:
            self._end(self._claim.loss() or self._claim.deleted())

    def _take_failure(self, call: Call, failure: Failure, now: Time) -> None:
        self._delete_may_have_landed |= call.verb == "Delete" and failure.kind == "Unanswered"
        if failure.kind == "Conflict":
            self._needs_read = True
            self._conflicts += 1
            if self._conflicts <= _EXPECTED_CONFLICTS:
                self._retry.next_at = now
                return
        if not self._retry.after_failure(failure, now):
            # Nobody else knows that this claim is to go, so the attempts go on once the caller has its answer.
            self.is_over, self._is_persisting = failure.kind == "Rejected" or self._is_persisting, True
            self._outcome = Outcome(False, failure.error)
            self._retry = Retry(now, PERSISTENCE, self._terms.jitter, through_denials=True)

    def _end_if_nothing_to_do(self) -> None:
        claim, word = self._claim, self._goal.word
        if word == "Abandon":
            if claim.is_abandoned and not _ended_otherwise(claim):
                self._end(None)
            elif claim.has_ended or claim.has_key_to_record:
                self._end(claim.loss())
        # An operator that is down would miss the report of a deleted claim.
        elif claim.has_key_to_record or (word == "Release" and claim.is_recorded):
            self._end(None)
        # Deleting it would defeat manual recovery.
        elif claim.has_ended_uncleanly:
            self._end(claim.loss())

    def _end(self, loss: LockError | None) -> None:
        self._outcome, self.is_over = Outcome(True, loss), True


def _ended_otherwise(claim: Claim) -> bool:
    """Whether the claim had ended before it was abandoned."""
    return claim.is_final and claim.reason != "Abandoned"
