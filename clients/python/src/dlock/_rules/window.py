"""Until when a client may act on its claim."""

from .claim import Claim
from .durations import LONG_AGO, Time

# Forgetting a write only shortens the window, and a confirmation lags by a write or two.
_WRITES_KEPT = 4


class Window:
    """Once it has seen Held with no acknowledgement awaited: `status.ttl` from the send of the last write that counts.

    Answers and sightings may come in any order.
    """

    def __init__(self) -> None:
        # LONG_AGO before the window opens, and once it is closed.
        self.start = LONG_AGO
        # Zero until it has seen Held.
        self.ttl: Time = 0
        self._is_closed = False
        # The generation that each write made, and when it was sent.
        self._uncounted: list[tuple[int, Time]] = []
        self._confirmed: int | None = None

    def answered(self, sent: Time, answer: Claim) -> None:
        """Takes the answer to this client's own create or renewal."""
        if answer.phase != "Revoked":
            self._uncounted = [*self._uncounted, (answer.generation, sent)][-_WRITES_KEPT:]
        self.saw(answer)

    def saw(self, claim: Claim) -> None:
        if claim.has_ended or self._is_closed:
            return self.close()
        if "confirmedGeneration" in claim.status:
            self._confirmed = max(self._confirmed or 0, claim.status["confirmedGeneration"])
        if claim.phase == "Held" and "ttl" in claim.status and not claim.awaits_acknowledgement:
            # A TTL only grows, so a shorter one is from an older version.
            self.ttl = max(self.ttl, claim.ttl)
        # Only a Held claim tells whether its lock has a backend.
        if self.ttl > 0:
            counted = [it for it in self._uncounted if self._confirmed is None or it[0] <= self._confirmed]
            self._uncounted = [it for it in self._uncounted if it not in counted]
            self.start = max([self.start, *(sent for _, sent in counted)])

    def close(self) -> None:
        self._is_closed, self.start = True, LONG_AGO

    @property
    def end(self) -> Time:
        return LONG_AGO if self.start == LONG_AGO else self.start + self.ttl
