"""Waiting for the grant: when the work may begin, when to file again, and when to give up."""

from datetime import datetime
from typing import Literal

from .._errors import LockError, Unavailable
from .claim import GONE
from .durations import NEVER, SECOND, Time, share
from .protocol import ATTEMPT, HEARTBEAT, OUTAGE, PATIENCE, PERSISTENCE, WAITER_TTL, Failure, Reply, Send, Terms
from .tracker import Tracker

# The time for the operator to enforce `waitTimeout`, then for a last read, then for a clean-up.
LAST_TRY = SECOND
BUSY_OPERATOR = "the operator is slow or busy"
_FIND_OPERATOR = "check that one runs, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`"

Verdict = Literal["Granted", "FileAgain"] | LockError


class Waiting:
    def __init__(self, terms: Terms, tracker: Tracker, now: Time) -> None:
        self._terms, self.tracker, self._filed = terms, tracker, now
        # Why waiting in the queue is of no use.
        self.obstacle: LockError | None = None
        # Why the claim has no phase, although an operator may run.
        self._silence: LockError | None = None
        # The newest one, if any, by the API server's clock.
        self._heartbeat: datetime | None = None
        # When the claim was filed or granted, calls last failed, or the heartbeat was last asked for.
        self._since = now
        # When the claim was first seen Held with too little time left to begin.
        self._granted_at = NEVER
        # Once it has been acknowledged, only a delete frees the lock.
        self._was_asked_to_acknowledge = self._may_have_acknowledged = False

    def timers(self) -> list[Time]:
        return [self.tracker.next_call_at(), self._look_at(), due := self._due(), due + LAST_TRY + self._terms.slack]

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

    def look_for_operator(self, now: Time) -> list[Send]:
        """While the claim has no phase. It is read too, since the watch may have stalled."""
        if now < self._look_at():
            return []
        self._since, self.tracker.wants_read = now, True
        return [Send(HEARTBEAT, ATTEMPT)]

    def take_heartbeat(self, reply: Reply) -> None:
        """One that cannot be read does not show that no operator runs."""
        claim, place = self.tracker.claim, f"namespace {self.tracker.claim.namespace}"
        if claim.phase:
            return
        if isinstance(reply, datetime) and reply > (self._heartbeat or claim.created):
            advice = "see its log, and its metric dlock_queued_requests"
            self._silence = Unavailable(f"{BUSY_OPERATOR} in {place}, and has not answered yet: {advice}")
            self._heartbeat = reply
        elif isinstance(reply, Failure):
            cause = f"its heartbeat cannot be read ({reply.error})"
            self._silence = Unavailable(f"no operator has answered in {place}, and {cause}: {_FIND_OPERATOR}")
        else:
            self.obstacle = Unavailable(f"no dlock operator serves {place}: {_FIND_OPERATOR}")

    def stranded(self, cause: LockError) -> Unavailable | None:
        """What to tell a caller whose request failed, if its claim may stand and would not free itself."""
        claim = self.tracker.claim
        advice = f"once the cluster answers, run `dlock release -n {claim.namespace} --if-exists {claim.name}`"
        warning = Unavailable(f"{cause}. The lock {claim.lock} was granted just before, and may stay taken: {advice}")
        return warning if self._may_have_acknowledged and not self.tracker.loss() else None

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
        is_gone = tracker.is_gone or claim.is_deleting
        return claim.busy(GONE, f"someone deleted its claim {claim.name}") if is_gone else self.obstacle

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
        window, half = self.tracker.window, share(self.tracker.claim.ttl, 2)
        if now < window.end and (now <= window.start + half or window.start >= self._granted_at):
            return True
        if self._granted_at == NEVER:
            self._granted_at = self._since = now
        self.tracker.renew_since(self._granted_at)
        return False

    def _judge_time(self, now: Time) -> LockError | None:
        """Reads the claim once it is due, and gives up a moment later."""
        tracker, claim = self.tracker, self.tracker.claim
        self._since = now if tracker.failure else self._since
        due = self._due()
        tracker.wants_read |= tracker.last_contact < due <= now
        if now < due + LAST_TRY + self._terms.slack:
            return None
        if tracker.failure or tracker.last_contact < due:
            return tracker.failure.error if tracker.failure else self._terms.no_answer()
        if claim.phase is None:
            return self._silence or self._terms.no_answer()
        if claim.phase == "Waiting":
            return claim.busy("TimedOut", f"the wait timed out. {claim.message}")
        cause = "no renewal was confirmed in time: check the operator and the lock's backend"
        return Unavailable(f"the lock {claim.lock} was granted, but {cause}")

    def _due(self) -> Time:
        """The end of the caller's time, or of the limit for an outage if it set none."""
        terms, tracker, phase, failure = self._terms, self.tracker, self.tracker.claim.phase, self.tracker.failure
        if failure and failure.kind == "Denied" and not self._may_have_acknowledged:
            return tracker.failing_since + PATIENCE
        # An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
        if tracker.claim.awaits_acknowledgement:
            return tracker.failing_since + PERSISTENCE
        if not failure and phase not in (None, "Waiting"):
            return self._since + PATIENCE + terms.slack
        if terms.timeout == NEVER:
            return (tracker.failing_since if failure or phase else self._filed) + OUTAGE
        # A try, and a claim that no operator has seen, get the time that a change of leader takes.
        least = PATIENCE if phase or failure else WAITER_TTL
        earliest = self._filed + (0 if phase == "Waiting" and terms.timeout else least)
        return max(terms.began + terms.timeout + LAST_TRY, earliest) + terms.slack

    def _look_at(self) -> Time:
        return NEVER if self.tracker.claim.phase else self._since + PATIENCE + self._terms.slack
