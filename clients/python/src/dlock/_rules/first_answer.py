"""Tells a busy operator from an absent one, while a claim has no phase."""

from .._errors import Unavailable
from .claim import Claim
from .durations import LONG_AGO, NEVER, SECOND, Time
from .protocol import PATIENCE, Terms

# How long the client looks for signs of an operator before it takes it for absent.
SEARCH = 5 * SECOND
# The longest that one sign counts, and the least that any caller waits for an operator that is at work.
_TRUST = 30 * SECOND
# How long a caller with no time-out waits for an operator that is at work.
_LONGEST_WAIT = 600 * SECOND


class FirstAnswer:
    def __init__(self, terms: Terms, filed: Time) -> None:
        self._terms = terms
        self._filed = filed
        self._last_sign = LONG_AGO

    def note_operator_at_work(self, at: Time) -> None:
        if at > self._filed:
            self._last_sign = max(self._last_sign, at)

    def absent_at(self, due_since: Time) -> Time:
        """Each sign counts as long as the wait before it, since looking for signs adds to the load."""
        trust = min(max(self._last_sign - self._filed, PATIENCE), _TRUST)
        return max(self._last_sign + trust, due_since + PATIENCE)

    def overdue(self, due_since: Time) -> Time:
        return min(self.absent_at(due_since) + self._terms.slack, self._too_busy_at())

    def explain(self, claim: Claim, now: Time) -> Unavailable:
        waited = int((now - self._filed) // SECOND)
        if now >= self._too_busy_at():
            return Unavailable(
                f"the dlock operator is at work in namespace {claim.namespace}, but has not answered this claim in "
                f"{waited} s: wait longer, or see its log and its metric dlock_queued_requests"
            )
        return Unavailable(
            f"no dlock operator answered in namespace {claim.namespace} within {waited} s: check that one runs and "
            "watches it, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`"
        )

    def _too_busy_at(self) -> Time:
        if self._last_sign == LONG_AGO:
            return NEVER
        told = _LONGEST_WAIT if self._terms.timeout == NEVER else self._terms.timeout
        return max(self._terms.began + told, self._filed + _TRUST)
