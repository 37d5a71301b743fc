"""Keeping one claim renewed, and its state known."""

from .._errors import LockLost
from .claim import Claim
from .durations import LONG_AGO, NEVER, Time, share, write_ttl
from .protocol import ATTEMPT, READ, WAITER_TTL, Call, Failure, Reply, Send
from .retry import Backoff
from .window import Window

# Two renewals can fail before the time is up.
_RENEWALS_PER_TTL = 3
# A holder's calls under way at once.
_MOST_CALLS = 4


class Tracker:
    def __init__(self, claim: Claim, written: Time | None, now: Time, jitter: int) -> None:
        """`written` is when this contender sent the write that `claim` answers, if it does answer one."""
        # The newest version seen.
        self.claim = claim
        self.is_gone = False
        self.window = Window()
        self.wants_read = False
        self.calls_in_flight = 0
        # When the last call that was answered was sent.
        self.last_contact = now if written is None else written
        # The last failure, while no call has been answered since `failing_since`.
        self.failure: Failure | None = None
        self.failing_since = NEVER
        self._retry_at = LONG_AGO
        self._last_write = LONG_AGO
        self._last_call = LONG_AGO
        # The version on which a swap last lost, and whether a read has followed.
        self._lost_swap: tuple[int, bool] | None = None
        self._wanted_ttl: Time = 0
        self._backoff = Backoff(jitter)
        self._learn(claim, written)

    def loss(self) -> LockLost | None:
        return self.claim.loss() or (self.claim.deleted() if self.is_gone else None)

    def renew_since(self, moment: Time) -> None:
        """Renews at once, unless a renewal that was sent since `moment` has been answered."""
        if self._last_write < moment:
            self._last_write = LONG_AGO

    def ask_for_ttl(self, ttl: Time) -> None:
        """Has renewals carry this TTL until the claim asks for it. Earlier failures say nothing about that."""
        self._wanted_ttl = ttl
        self._end_outage()

    def next_call_at(self) -> Time:
        due_at = LONG_AGO if self.wants_read else self._renew_at()
        room_at = self._last_call + self._second_try_after() if self.calls_in_flight else LONG_AGO
        return max(due_at, room_at, self._retry_at)

    def poll(self, now: Time) -> list[Send]:
        if now < self.next_call_at():
            return []
        self.calls_in_flight += 1
        self._last_call = now
        claim, call = self.claim, READ
        if now >= self._renew_at():
            if not (claim.is_queued and claim.is_marked):
                call = Call("Renew", claim, {"ttl": write_ttl(self._wanted_ttl)} if self._has_ttl_to_send() else None)
            elif not self._is_outdated():
                call = Call("KeepPlace", claim)
        timeout = max(self._interval(), ATTEMPT) if claim.is_queued else self._second_try_after() * _MOST_CALLS
        return [Send(call, timeout, can_wait=claim.is_queued)]

    def take_reply(self, call: Call, sent: Time, reply: Reply, now: Time) -> None:
        self.calls_in_flight -= 1
        if isinstance(reply, Failure):
            return self._take_failure(call, sent, reply, now)
        if isinstance(reply, Claim) and reply.uid == self.claim.uid:
            # A lost swap is followed by a live read, whose version is lower if etcd was restored.
            if self._is_outdated():
                self._lost_swap, self.claim = (self.claim.version, True), reply
            self._learn(reply, sent if call.verb in ("Renew", "KeepPlace") else None)
        else:
            self._forget()
        self.wants_read, self.last_contact = False, max(self.last_contact, sent)
        self._end_outage()
        self._backoff.reset()

    def observe(self, claim: Claim, is_deleted: bool) -> None:
        if claim.uid == self.claim.uid:
            self._learn(claim, None)
            if is_deleted:
                self._forget()

    def _take_failure(self, call: Call, sent: Time, failure: Failure, now: Time) -> None:
        if sent < self.last_contact:
            return
        swapped = call.claim if failure.kind == "Conflict" and call.verb == "KeepPlace" else None
        if swapped and self._lost_swap != (swapped.version, True):
            self._lost_swap = (swapped.version, False)
            return
        # No failure is the end. A pause of more than an interval would cost the lock, or the place in its queue.
        interval = WAITER_TTL if self._interval() == NEVER else self._interval()
        pause = max(self._backoff.next(min(interval // 4, ATTEMPT)), min(failure.retry_after, interval))
        self.failing_since = self.failing_since if self.failure else sent
        self.failure, self._retry_at = failure, now + pause

    def _end_outage(self) -> None:
        self.failure, self.failing_since, self._retry_at = None, NEVER, LONG_AGO

    def _is_outdated(self) -> bool:
        return self._lost_swap == (self.claim.version, False)

    def _renew_at(self) -> Time:
        claim = self.claim
        # Renewing a claim that has no phase yet would cost its place in the queue.
        if claim.phase not in ("Waiting", "Held") or self.is_gone or claim.is_done:
            return NEVER
        if self._last_write == LONG_AGO or self._has_ttl_to_send() or claim.awaits_acknowledgement:
            return LONG_AGO
        return self._last_write + self._interval()

    def _has_ttl_to_send(self) -> bool:
        return self._wanted_ttl > max(self.claim.ttl, self.claim.asked_ttl)

    def _interval(self) -> Time:
        return share(min(self.claim.ttl, WAITER_TTL if self.claim.is_queued else NEVER), _RENEWALS_PER_TTL)

    def _second_try_after(self) -> Time:
        """A holder cannot tell a dead connection from a slow server, so it tries again and keeps listening too."""
        return NEVER if self.claim.is_queued else min(share(self._interval(), 2), ATTEMPT)

    def _learn(self, claim: Claim, written: Time | None) -> None:
        if written is None:
            self.window.saw(claim)
        else:
            self.window.answered(written, claim)
            self._last_write = max(self._last_write, written)
        # An end counts at any version, since versions fall when etcd is restored.
        if claim.version > self.claim.version or (claim.has_ended and not self.claim.has_ended):
            self.claim = claim

    def _forget(self) -> None:
        self.is_gone = True
        self.window.close()
