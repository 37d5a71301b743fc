"""When to send a failed request again."""

from .durations import MILLISECOND, NEVER, SECOND, Time
from .protocol import ATTEMPT, PATIENCE, Failure

# The patience with a server that has never answered and takes no connection.
_FIRST_CONTACT_PATIENCE = SECOND


class Backoff:
    """Pauses that double."""

    def __init__(self, jitter: int) -> None:
        self._jitter = jitter
        self._count = 0

    def next(self, longest: Time) -> Time:
        pause = min(20 * MILLISECOND << self._count, longest // 2)
        self._count = min(self._count + 1, 16)
        return pause + pause * self._jitter // 256

    def reset(self) -> None:
        self._count = 0


class Retry:
    """Attempts at a request, one at a time and for a limited time."""

    def __init__(self, now: Time, patience: Time, jitter: int, *, through_denials: bool = False) -> None:
        self._began = now
        self._patience = patience
        # A restarting API server denies everything for a while.
        self._denial_patience = patience if through_denials else 0
        self._is_first_contact = False
        self._backoff = Backoff(jitter)
        # NEVER while an attempt is under way.
        self.next_at = now

    def begin(self, now: Time) -> Time | None:
        """Begins an attempt if one is due, and gives its time-out. Those grow, in case the server is only slow."""
        if now < self.next_at:
            return None
        self.next_at = NEVER
        return min(max(self._end() - now, SECOND // 2), ATTEMPT + now - self._began, 30 * SECOND)

    def after_failure(self, failure: Failure, now: Time) -> bool:
        """Plans another attempt after a pause, or says that there is to be none."""
        self._is_first_contact = failure.is_first_contact
        if failure.kind == "Rejected":
            return False
        if failure.kind == "Denied":
            end = self._began + self._denial_patience
        elif failure.kind == "Unserved" and failure.is_first_contact:
            end = self._began + _FIRST_CONTACT_PATIENCE
        else:
            end = self._end()
        if self.pause(now, failure.retry_after) >= end:
            self.next_at = NEVER
        return self.next_at != NEVER

    def pause(self, now: Time, least: Time) -> Time:
        """Plans the next attempt after `least` and a pause that grows, and gives its time."""
        self.next_at = now + least + self._backoff.next(min(self._patience, PATIENCE * 2) // 8)
        return self.next_at

    def _end(self) -> Time:
        return self._began + (min(self._patience, PATIENCE) if self._is_first_contact else self._patience)
