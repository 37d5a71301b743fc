"""Waiting for the grant: when the work may begin, when to file again, and when to give up."""

from typing import Literal

from .._errors import LockError, Unavailable
from .claim import GONE
from .durations import LONG_AGO, NEVER, SECOND, Time, next_timer, share
from .first_answer import SEARCH, FirstAnswer
from .protocol import PATIENCE, Terms
from .tracker import Tracker

# The operator enforces `waitTimeout`. The client steps in this much later.
TIMEOUT_GRACE = 2 * SECOND
# The time for a last read or a clean-up, once the caller is due its answer.
LAST_TRY = SECOND
# A waiter with no time-out sits out an outage as long as its TTL, within these bounds.
_SHORTEST_OUTAGE = 60 * SECOND
_LONGEST_OUTAGE = 600 * SECOND

Verdict = Literal["Granted", "FileAgain"] | LockError


class Waiting:
    def __init__(self, terms: Terms, tracker: Tracker, now: Time) -> None:
        self.tracker = tracker
        self.first_answer = FirstAnswer(terms, now)
        # Why the watch that would show the grant was refused.
        self.watch_denial: LockError | None = None
        self._terms = terms
        # When the claim was filed or granted, or calls last failed.
        self._answer_due_since = now
        # When the claim was first seen Held with too little time left to begin.
        self._granted_at = NEVER
        self._was_asked_to_acknowledge = False
        # From then on, only a delete frees the lock.
        self._may_have_acknowledged = False

    def doubts_operator_from(self) -> Time:
        return NEVER if self.tracker.claim.phase else self.first_answer.absent_at(self._answer_due_since) - SEARCH

    def next_wake(self, now: Time) -> Time:
        return next_timer(now, self.tracker.next_call_at(), *self._timers(now))

    def poll(self, now: Time) -> Verdict | None:
        claim, failure, spec = self.tracker.claim, self.tracker.failure, self._terms.spec
        self._was_asked_to_acknowledge |= claim.is_asked_to_acknowledge
        if self._was_asked_to_acknowledge and (not claim.is_marked or (failure and failure.kind == "Unanswered")):
            self._may_have_acknowledged = True
        verdict = self._judge_claim(now)
        if verdict == "FileAgain" and "supersede" in spec and "reenters" not in spec:
            return claim.lost(
                claim.reason,
                f"its claim {claim.name} has ended ({claim.reason}) before the work began. A new one would pass newer "
                "claims of its group, so none is filed: run this again only if it is still the newest",
            )
        return verdict or self._judge_time(now)

    def stranded(self, cause: LockError) -> Unavailable | None:
        """What to tell a caller whose request failed, if its claim may stand and would not free itself."""
        if not self._may_have_acknowledged or self.tracker.loss():
            return None
        claim = self.tracker.claim
        return Unavailable(
            f"{cause}. The lock {claim.lock} was granted just before, and may stay taken: once the cluster answers, "
            f"run `dlock release -n {claim.namespace} --if-exists {claim.name}`"
        )

    def _judge_claim(self, now: Time) -> Verdict | None:
        tracker, claim = self.tracker, self.tracker.claim
        if claim.phase == "Refused":
            return self._after_lapse(now) if claim.reason == "NotAcknowledged" else claim.refusal()
        if claim.is_abandoned:
            return tracker.loss()
        if claim.phase == "Expired":
            # If it was granted unseen and blocks the lock, another claim would only wait behind it.
            return tracker.loss() if "token" in claim.status and claim.spec.get("recovery") == "Manual" else "FileAgain"
        if claim.phase not in (None, "Waiting"):
            return tracker.loss() or ("Granted" if self._may_begin(now) else None)
        if tracker.is_gone or claim.is_deleting:
            return claim.busy(GONE, f"someone deleted its claim {claim.name}")
        return self.watch_denial

    def _after_lapse(self, now: Time) -> Verdict:
        """The grant was taken back. A second claim is filed unless it would fare no better, or come too late."""
        terms, failure = self._terms, self.tracker.failure
        is_refused = failure is not None and failure.kind in ("Denied", "Rejected")
        if not terms.is_refiled or not (is_refused or now >= terms.began + terms.timeout):
            return "FileAgain"
        too_slow = "was granted, but not acknowledged in time: check the link, or raise the TTL"
        return failure.error if failure else Unavailable(f"the lock {terms.spec['lock']} {too_slow}")

    def _may_begin(self, now: Time) -> bool:
        """Whether a Held claim has enough of its time left. If not, it is renewed first."""
        window = self.tracker.window
        if window.may_act(now) and (
            now <= window.start + share(self.tracker.claim.ttl, 2) or window.start >= self._granted_at
        ):
            return True
        if self._granted_at == NEVER:
            self._granted_at = self._answer_due_since = now
        self.tracker.renew_since(self._granted_at)
        return False

    def _judge_time(self, now: Time) -> LockError | None:
        """Gives up if the cluster, the operator or the lock has taken too long."""
        tracker = self.tracker
        if tracker.failure:
            self._answer_due_since = now
        outage_ends, overdue, last_try = self._timers(now)
        if now >= overdue:
            if tracker.last_contact >= overdue:
                return self._explain_silence(now)
            tracker.wants_read = True
        if now < min(outage_ends, last_try):
            return None
        return tracker.failure.error if tracker.failure else self._terms.no_answer()

    def _timers(self, now: Time) -> tuple[Time, Time, Time]:
        """When calls have failed for too long; when the operator should have answered; and when a read that would
        confirm that is given up too."""
        terms, tracker, phase = self._terms, self.tracker, self.tracker.claim.phase
        outage_ends = tracker.failing_since + self._bearable_outage()
        # An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
        if tracker.claim.awaits_acknowledgement:
            return outage_ends, NEVER, NEVER
        # A try, and a claim that no operator has seen, get the time that a change of leader takes.
        least = LONG_AGO if phase == "Waiting" and terms.timeout > 0 else PATIENCE
        timeout = terms.began + max(terms.timeout + TIMEOUT_GRACE, least) + terms.slack
        if phase is None:
            overdue = self.first_answer.overdue(self._answer_due_since)
        else:
            overdue = timeout if phase == "Waiting" else self._answer_due_since + PATIENCE + terms.slack
        cut_off_at = max(timeout, overdue) if now >= overdue else timeout if tracker.failure else NEVER
        return outage_ends, overdue, cut_off_at + LAST_TRY + terms.slack

    def _bearable_outage(self) -> Time:
        claim, kind = self.tracker.claim, self.tracker.failure.kind if self.tracker.failure else None
        if self._may_have_acknowledged:
            return _SHORTEST_OUTAGE
        if claim.awaits_acknowledgement:
            return PATIENCE if kind in ("Denied", "Rejected") else _SHORTEST_OUTAGE
        if kind == "Denied":
            return PATIENCE
        if self._terms.timeout != NEVER and kind != "Rejected":
            return NEVER
        return min(max(claim.ttl, _SHORTEST_OUTAGE), _LONGEST_OUTAGE)

    def _explain_silence(self, now: Time) -> LockError:
        """Why a claim that the API server has just shown is still not usable."""
        claim = self.tracker.claim
        if claim.phase is None:
            return self.first_answer.explain(claim, now)
        if claim.phase == "Waiting":
            return claim.busy("TimedOut", f"the wait timed out. {claim.message}")
        return Unavailable(
            f"the lock {claim.lock} was granted, but no renewal was confirmed in time: check the operator and the "
            "lock's backend"
        )
