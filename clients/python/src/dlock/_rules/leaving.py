"""Ending a claim: that very one, and never by deleting one that ended uncleanly or has a key to record."""

from .._errors import LockError
from .claim import Claim
from .durations import NEVER, SECOND, Time
from .protocol import PATIENCE, PERSISTENCE, READ, Action, Call, Failure, Parting, Reply, Send, Tell, Terms
from .retry import Retry

# A grant or a renewal explains this many conflicts, which must not delay a hand-off.
_EXPECTED_CONFLICTS = 3
_MOST_REASON_CHARS = 1024
# Between the reads that stand in for a watch, while a report awaits the operator.
_READ_PAUSE = SECOND // 2


class Leaving:
    def __init__(
        self,
        terms: Terms,
        goal: Parting,
        claim: Claim,
        now: Time,
        sequel: Tell | None = None,
        warning: LockError | None = None,
    ) -> None:
        """After a wait that failed, the caller is told `sequel`, or `warning` if the claim may still stand."""
        self.is_over = False
        self._terms, self._goal, self._claim, self._sequel, self._warning = terms, goal, claim, sequel, warning
        self._try_for(goal.patience, now)
        self._needs_read = self._delete_may_have_landed = self._is_persisting = False
        self._conflicts = 0
        # When the caller is answered in any case. NEVER once it has been.
        self._answer_by = now + goal.patience
        # Whether the goal was reached; and the loss that the claim showed, or why it was not.
        self._outcome: tuple[bool, LockError | None] | None = None
        self._end_if_nothing_to_do()

    def timers(self) -> list[Time]:
        return [min(self._retry.next_at, self._answer_by + self._terms.slack)]

    def poll(self, now: Time, *, has_left: bool) -> list[Action]:
        actions: list[Action] = []
        is_late = now >= self._answer_by + self._terms.slack
        if self._awaits_record() and (is_late or self._answer_by == NEVER):
            self._end(None)
        if self._answer_by != NEVER and (self._outcome or is_late):
            self._answer_by = NEVER
            actions.append(self._answer(has_left, *self._outcome or (False, self._terms.no_answer())))
        if not self.is_over and (timeout := self._retry.begin(now)):
            actions.append(Send(self._call(), timeout, can_wait=self._goal.word == "Withdraw"))
        return actions

    def observe(self, claim: Claim) -> None:
        if self._goal.word == "Done" and claim.uid == self._claim.uid and claim.is_final:
            self._claim = claim
            self._end_if_nothing_to_do()

    def take_reply(self, call: Call, reply: Reply, now: Time) -> None:
        was_stored = self._awaits_record()
        loss = None if was_stored else self._claim.loss()
        if isinstance(reply, Claim) and call.verb == "Abandon":
            self._end(reply.loss() if reply.has_ended_unabandoned else None)
        elif isinstance(reply, Claim) and reply.uid == self._claim.uid:
            self._claim, self._needs_read, self._delete_may_have_landed, self._retry.next_at = reply, False, False, now
            self._end_if_nothing_to_do()
        elif not isinstance(reply, Failure):
            self._end(loss if reply == "Deleted" or self._delete_may_have_landed else loss or self._claim.deleted())
        elif not was_stored:
            self._take_failure(call, reply, now)
        if self._awaits_record():
            if not was_stored:
                self._answer_by = NEVER if self._answer_by == NEVER else now + PATIENCE
                self._try_for(PATIENCE, now)
            self._retry.pause(now, _READ_PAUSE)

    def _call(self) -> Call:
        if self._needs_read or self._awaits_record():
            return READ
        if self._goal.reason is not None:
            return Call("Abandon", self._claim, {"abandon": self._goal.reason[:_MOST_REASON_CHARS]})
        return Call("Done", self._claim, {"done": True}) if self._goal.word == "Done" else Call("Delete", self._claim)

    def _answer(self, has_left: bool, is_reached: bool, error: LockError | None) -> Tell:
        if self._goal.word == "Done":
            return Tell(
                "reported", error, receipt=None if error else "Recorded" if self._claim.is_recorded else "Stored"
            )
        if has_left or self._sequel is None:
            return Tell("parted", None if has_left and is_reached else error)
        return self._sequel if is_reached else Tell("failed", self._warning or self._sequel.error or error)

    def _take_failure(self, call: Call, failure: Failure, now: Time) -> None:
        self._delete_may_have_landed |= call.verb == "Delete" and failure.kind == "Unanswered"
        if is_conflict := failure.kind in ("Conflict", "Rejected"):
            self._needs_read, self._conflicts = True, self._conflicts + 1
        if is_conflict and self._conflicts <= _EXPECTED_CONFLICTS:
            self._retry.next_at = now
        elif not self._retry.after_failure(failure, now):
            # Nobody else knows of the goal, so the attempts go on once the caller has its answer.
            self.is_over, self._is_persisting = failure.kind == "Rejected" or self._is_persisting, True
            self._outcome = False, failure.error
            self._try_for(PERSISTENCE, now)

    def _try_for(self, patience: Time, now: Time) -> None:
        self._retry = Retry(now, patience, self._terms.jitter, through_denials=True)

    def _awaits_record(self) -> bool:
        return self._goal.word == "Done" and self._claim.has_key_to_record and not self.is_over

    def _end_if_nothing_to_do(self) -> None:
        claim, word = self._claim, self._goal.word
        if word == "Abandon":
            is_reached = claim.is_abandoned and not claim.has_ended_unabandoned
            is_moot = claim.has_ended or claim.has_key_to_record
        elif word == "Done":
            is_reached, is_moot = claim.is_recorded, claim.has_ended and not claim.has_key_to_record
        else:
            # An operator that is down would miss the report of a deleted claim.
            is_reached = claim.has_key_to_record or (claim.is_recorded and word != "Withdraw")
            # Deleting it would defeat manual recovery.
            is_moot = claim.has_ended_uncleanly
        if is_reached or is_moot:
            self._end(None if is_reached else claim.loss())

    def _end(self, loss: LockError | None) -> None:
        self._outcome, self.is_over = (True, loss), True
