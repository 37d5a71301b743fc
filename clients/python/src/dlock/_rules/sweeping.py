"""Looking out for the claim that an unanswered create may still make."""

from .claim import Claim
from .durations import Time
from .protocol import ATTEMPT, PERSISTENCE, READ, Send


class Sweep:
    def __init__(self, own: Claim | None, now: Time) -> None:
        """`own` is the claim that the filing ended with, if any."""
        self.until = now + PERSISTENCE
        # The UID of the last claim of this name that has been dealt with.
        self._handled = own.uid if own else None
        # The watch may have begun too late to show it.
        self._needs_read = True
        self._stray: Claim | None = None

    def observe(self, claim: Claim) -> None:
        if claim.uid != self._handled:
            self._stray = claim

    def take_stray(self) -> Claim | None:
        stray, self._stray = self._stray, None
        if stray:
            self._handled = stray.uid
        return stray

    def poll(self) -> list[Send]:
        needs_read, self._needs_read = self._needs_read, False
        return [Send(READ, ATTEMPT, can_wait=True)] if needs_read else []
