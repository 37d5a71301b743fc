"""A renewal that a caller asked for, perhaps with a longer TTL, and waits to see counted."""

from .._errors import Invalid, LockError, Unavailable
from .durations import NEVER, SECOND, Time, write_ttl
from .protocol import PATIENCE, Tell, Terms
from .tracker import Tracker

_PATIENCE_AFTER: dict[str, Time] = {"Rejected": 0, "Denied": 3 * SECOND}


class Renewal:
    def __init__(self, terms: Terms, tracker: Tracker, ttl: Time, now: Time) -> None:
        """A TTL of 0 keeps the one in force."""
        self._terms, self.tracker, self._ttl, self._asked_at, self._read_at = terms, tracker, ttl, now, NEVER
        claim = tracker.claim
        self._refusal: LockError | None = tracker.loss() or (claim.still_waiting() if claim.is_queued else None)
        if not self._refusal and 0 < ttl < claim.ttl:
            advice = f"cannot be shortened to {write_ttl(ttl)}: name a longer one, or none"
            self._refusal = Invalid(f"the TTL of {claim.name} is {claim.ttl_text}, and {advice}")
        if not self._refusal:
            tracker.ask_for_ttl(ttl)

    def own_timers(self) -> list[Time]:
        return [self._read_at, self._asked_at + PATIENCE + self._terms.slack]

    def timers(self) -> list[Time]:
        return [self.tracker.next_call_at(), *self.own_timers()]

    def poll(self, now: Time) -> Tell | None:
        """Gives the caller's answer once there is one."""
        if self._refusal:
            return Tell("extended", self._refusal)
        tracker = self.tracker
        # The reply to an earlier renewal may have come meanwhile, and does not count.
        tracker.renew_since(self._asked_at)
        if answer := self._answer(now):
            tracker.ask_for_ttl(0)
        elif now >= self._read_at:
            self._read_at, tracker.wants_read = NEVER, True
        elif self._read_at == NEVER and tracker.last_contact >= self._asked_at and not tracker.calls_in_flight:
            self._read_at = now + min(max(now - self._asked_at, SECOND // 50), SECOND // 2)
        return answer

    def _answer(self, now: Time) -> Tell | None:
        claim, window, failure = self.tracker.claim, self.tracker.window, self.tracker.failure
        has_ttl = claim.ttl >= self._ttl or (claim.asked_ttl >= self._ttl and claim.is_ttl_capped)
        if (loss := self.tracker.loss()) or (has_ttl and window.start >= self._asked_at and now < window.end):
            return Tell("extended", loss)
        if now < self._asked_at + _PATIENCE_AFTER.get(failure.kind if failure else "", PATIENCE + self._terms.slack):
            return None
        what = f"the {'renewal' if has_ttl else 'longer TTL'} of {claim.name}"
        unconfirmed = Unavailable(f"{what} was not confirmed in time: check the operator and the lock's backend")
        return Tell("extended", failure.error if failure else unconfirmed)
