"""Reporting the work of a key as done, and learning whether that was recorded.

The claim is never deleted: an operator that is down would miss what it said.
"""

from typing import Literal

from .._errors import LockError, Unavailable
from .claim import Claim
from .durations import NEVER, SECOND, Time, next_timer
from .protocol import ATTEMPT, HANG_UP, PATIENCE, PERSISTENCE, READ, Action, Call, Failure, Reply, Send, Tell, Terms
from .retry import Backoff, Retry

_LONGEST_READ_PAUSE = SECOND // 2


class Reporting:
    def __init__(self, terms: Terms, claim: Claim, is_gone: bool, patience: Time, now: Time) -> None:
        self.is_over = False
        self._terms = terms
        self._claim = claim
        self._is_gone = is_gone
        # After a rejection the claim may tell why. Once stored it is read too, since the watch may be stalled.
        self._step: Literal["Writing", "Rejected", "Stored", "Failed"] = "Writing"
        # A lost report makes the work run again, so the attempts go on once the caller has its answer.
        self._retry = Retry(now, max(patience, PERSISTENCE), terms.jitter, through_denials=True)
        self._cause: LockError = terms.no_answer()
        self._read_at = NEVER
        self._backoff = Backoff(terms.jitter)
        # When the caller is answered in any case. NEVER once it has been.
        self._answer_by = now + patience
        self._note_if_stored(now)

    def observe(self, claim: Claim, is_deleted: bool) -> None:
        if claim.uid == self._claim.uid:
            self._is_gone |= is_deleted
            # An end counts at any version, since versions fall when etcd is restored.
            if claim.version > self._claim.version or (claim.is_final and not self._claim.is_final):
                self._claim = claim

    def take_reply(self, reply: Reply, now: Time) -> None:
        failure = reply if isinstance(reply, Failure) else None
        if isinstance(reply, Claim) and reply.uid == self._claim.uid:
            self.observe(reply, False)
        elif failure is None:
            self._is_gone = True

        if self._step == "Stored":
            self._read_at = now + (failure.retry_after if failure else 0) + self._backoff.next(_LONGEST_READ_PAUSE)
        elif self._step != "Writing":
            self._step = "Failed"
        elif failure is None:
            # What the reply showed of the claim takes the place of this, unless etcd has gone back in time.
            self._step, self._cause = "Failed", Unavailable("the claim does not show the report")
        elif failure.kind == "Rejected":
            self._step, self._cause, self._read_at = "Rejected", failure.error, now
        else:
            self._step = "Writing" if self._retry.after_failure(failure, now) else "Failed"
            self._cause = failure.error
        self._note_if_stored(now)

    def poll(self, now: Time) -> list[Action]:
        self._note_if_stored(now)
        answer = self._verdict()
        self.is_over = answer is not None or self._step == "Failed"
        if answer is None and (self.is_over or now >= self._answer_by + self._terms.slack):
            answer = Tell("reported", receipt="Stored") if self._step == "Stored" else Tell("reported", self._cause)
        actions: list[Action] = []
        if answer and self._answer_by != NEVER:
            actions, self._answer_by = [answer], NEVER
        self.is_over |= self._answer_by == NEVER and self._step != "Writing"
        if self.is_over:
            actions.append(HANG_UP)
        elif self._step == "Writing" and (timeout := self._retry.begin(now)):
            actions.append(Send(Call("Done", self._claim, {"done": True}), timeout))
        elif now >= self._read_at:
            self._read_at = NEVER
            actions.append(Send(READ, ATTEMPT))
        return actions

    def next_wake(self, now: Time) -> Time:
        call_at = self._retry.next_at if self._step == "Writing" else self._read_at
        return next_timer(now, call_at, self._answer_by + self._terms.slack)

    def _note_if_stored(self, now: Time) -> None:
        if self._claim.has_key_to_record and self._step != "Stored":
            self._step, self._read_at = "Stored", now + _LONGEST_READ_PAUSE
            self._answer_by = NEVER if self._answer_by == NEVER else now + PATIENCE

    def _verdict(self) -> Tell | None:
        """What the claim itself settles."""
        claim = self._claim
        if claim.is_recorded:
            return Tell("reported", receipt="Recorded")
        if "once" not in claim.spec:
            return Tell("reported", claim.no_key("release it instead"))
        if self._is_gone and not claim.is_final:
            return Tell("reported", claim.deleted())
        if claim.has_key_to_record:
            return None
        if claim.has_ended:
            return Tell("reported", claim.loss())
        return Tell("reported", claim.still_waiting()) if claim.is_queued else None
