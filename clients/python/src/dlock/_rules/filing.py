"""Creating the claim, so that a lost reply neither doubles nor strands it."""

from .._errors import LockError, Unavailable
from .claim import Claim
from .durations import NEVER, Time, read, write
from .protocol import PATIENCE, READ, WAITER_TTL, Call, Failure, Reply, Send, Terms
from .retry import Retry


class Filing:
    def __init__(self, terms: Terms, now: Time) -> None:
        self._spec = terms.spec
        if terms.is_refiled and terms.timeout != NEVER:
            self._spec = terms.spec | {"waitTimeout": write(max(terms.began + terms.timeout - now, 0))}
        patience = WAITER_TTL if terms.timeout == NEVER else read(self._spec["waitTimeout"])
        self._retry = Retry(now, max(patience, PATIENCE), terms.jitter)
        # A create went unanswered, and so may have made the claim or may yet.
        self._create_may_land = False
        # The create met this conflict, so the next call reads the claim of that name.
        self._conflict: Failure | None = None

    def can_be_called_off(self) -> bool:
        """Whether stopping now would leave nothing behind."""
        return not self._create_may_land and self._retry.next_at != NEVER

    def timers(self) -> list[Time]:
        return [self._retry.next_at]

    def poll(self, now: Time) -> list[Send]:
        timeout = self._retry.begin(now)
        return [Send(READ if self._conflict else Call("Create", spec=self._spec), timeout)] if timeout else []

    def take_reply(self, reply: Reply, now: Time) -> Claim | LockError | None:
        """Gives how the filing ended, if it has."""
        conflict, self._conflict = self._conflict, None
        if isinstance(reply, Claim):
            return reply
        if not isinstance(reply, Failure):
            # That claim has gone again, or the conflict was about something else, such as a quota.
            reply = conflict or Failure("Rejected", Unavailable("no claim was made"))
        elif conflict is None and reply.kind == "Conflict":
            self._conflict, self._retry.next_at = reply, now
            return None
        self._create_may_land |= conflict is None and reply.kind == "Unanswered"
        return None if self._retry.after_failure(reply, now) else reply.error
