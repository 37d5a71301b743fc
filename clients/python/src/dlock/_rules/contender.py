"""The state machine for one claim name.

                              ┌─────► Reporting ──────┐
                              │                       ▼
    Filing ──► Waiting ──► holding ──► Leaving ──► sweeping ──► done
                  └───────────────────────▲

After each input, the driver calls `poll` and carries out its actions.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from .._errors import LockError, Unavailable
from .claim import Claim
from .durations import NEVER, Time, next_timer
from .filing import Filing
from .hold import HoldState
from .leaving import Leaving, Outcome
from .protocol import HANG_UP, Action, Call, Parting, Reply, Tell, Terms
from .renewal import Renewal
from .reporting import Reporting
from .sweeping import Sweep
from .tracker import Tracker
from .waiting import LAST_TRY, TIMEOUT_GRACE, Waiting

# A LockError is a filing that has failed, of which the next poll tells the caller.
Stage = Filing | LockError | Waiting | HoldState | Leaving | Reporting | Literal["Sweeping", "Done"]
# What the caller is told once the claim has gone.
Sequel = Callable[[Outcome], Tell]


class Contender:
    def __init__(self, terms: Terms, now: Time) -> None:
        self.terms = terms
        # From the grant on.
        self.hold: HoldState | None = None
        self._stage: Stage = Filing(terms, now)
        self._parting: Parting | None = None
        self._is_called_off = False
        self._renewal: Renewal | None = None
        self._sequel: Sequel | None = None
        self._sweep: Sweep | None = None
        self._actions: list[Action] = []

    @property
    def is_filing(self) -> bool:
        """While it is, keep back what the watch shows: it cannot tell yet which claim is its own."""
        return isinstance(self._stage, Filing)

    @property
    def is_done(self) -> bool:
        return self._stage == "Done"

    @property
    def has_last_word(self) -> bool:
        return self._parting is not None

    @property
    def claim(self) -> Claim | None:
        """The newest version of its claim, while news of that can matter."""
        stage = self._stage
        if isinstance(stage, Waiting) or (isinstance(stage, HoldState) and stage.needs_tracking()):
            return stage.tracker.claim
        return None

    def part(self, parting: Parting) -> None:
        """Takes the caller's last word. Only the first one counts."""
        self._parting = self._parting or parting

    def call_off(self) -> None:
        """Tells the work to stop, and renews no more. The claim stays until the last word, or its TTL's end."""
        self._is_called_off = True

    def extend_ttl(self, ttl: Time, now: Time) -> None:
        if isinstance(self._stage, HoldState):
            self._renewal = Renewal(self.terms, self._stage.tracker, ttl, now)

    def observe(self, claim: Claim, is_deleted: bool) -> None:
        """Takes a version of a claim of its name that a watch showed. `is_deleted` if that was its last."""
        if self._sweep and not is_deleted:
            self._sweep.observe(claim)
        if isinstance(self._stage, Reporting):
            self._stage.observe(claim, is_deleted)
        elif isinstance(self._stage, Waiting | HoldState):
            self._stage.tracker.observe(claim, is_deleted)

    def distrust_watch(self) -> None:
        """The watch may be missing something, so the claim is read."""
        if isinstance(self._stage, Waiting | HoldState):
            self._stage.tracker.wants_read = True

    def note_watch_denial(self, error: LockError) -> None:
        if isinstance(self._stage, Waiting):
            self._stage.watch_denial = error

    def note_operator_at_work(self, at: Time) -> None:
        if isinstance(self._stage, Waiting):
            self._stage.first_answer.note_operator_at_work(at)

    def doubts_operator_from(self) -> Time:
        """From when to look for signs of an operator, while none has answered its claim."""
        return self._stage.doubts_operator_from() if isinstance(self._stage, Waiting) else NEVER

    def answer(self, call: Call, sent: Time, reply: Reply, now: Time) -> None:
        match self._stage:
            case Filing() as filing if filed := filing.take_reply(reply, now):
                if filing.create_may_land:
                    self._sweep = Sweep(filed if isinstance(filed, Claim) else None, now)
                if isinstance(filed, Claim):
                    tracker = Tracker(filed, sent if call.verb == "Create" else None, now, self.terms.jitter)
                    self._stage = Waiting(self.terms, tracker, now)
                else:
                    self._stage = filed
            case Waiting() | HoldState() as stage:
                stage.tracker.take_reply(call, sent, reply, now)
            case Leaving() as leaving:
                leaving.take_reply(call, reply, now)
            case Reporting() as reporting:
                reporting.take_reply(reply, now)
            case "Sweeping" if isinstance(reply, Claim):
                self.observe(reply, False)

    def poll(self, now: Time) -> list[Action]:
        self._actions = []
        while stage := self._advance(now):
            self._stage = stage
        return self._actions

    def next_wake(self, now: Time) -> Time:
        """When to poll again if nothing else happens. `now` is the time of the last poll."""
        match self._stage:
            case Filing() as filing:
                return next_timer(now, filing.retry.next_at)
            case Waiting() | Reporting() as stage:
                return stage.next_wake(now)
            case HoldState() as hold:
                call_at = hold.tracker.next_call_at() if hold.needs_tracking() else NEVER
                return next_timer(now, call_at, self._renewal.next_wake(now) if self._renewal else NEVER, hold.deadline)
            case Leaving() as leaving:
                return next_timer(now, leaving.next_wake())
            case "Sweeping" if self._sweep:
                return next_timer(now, self._sweep.until)
        return NEVER

    def _advance(self, now: Time) -> Stage | None:
        """Takes the step that is due, and gives the next stage unless it has to wait."""
        match self._stage:
            case Filing() as filing:
                if self._parting and filing.can_be_called_off():
                    return "Sweeping"
                self._actions += filing.poll(now)
            case LockError() as error:
                self._actions.append(Tell("failed", error))
                return "Sweeping"
            case Waiting() as waiting:
                return self._obey(self._parting, waiting.tracker, now) if self._parting else self._wait(waiting, now)
            case HoldState() as hold:
                return self._keep(hold, now)
            case Leaving() as leaving:
                if (outcome := leaving.take_outcome(now)) and self._sequel:
                    self._actions.append(self._last_answer(self._sequel, outcome))
                if leaving.is_over:
                    return "Sweeping"
                self._actions += leaving.poll(now)
            case Reporting() as reporting:
                self._actions += reporting.poll(now)
                return "Sweeping" if reporting.is_over else None
            case "Sweeping":
                if self._sweep and (stray := self._sweep.take_stray()):
                    return self._leave(Parting("Withdraw"), stray, None, now)
                if self._sweep is None or now >= self._sweep.until:
                    return "Done"
                self._actions += self._sweep.poll()
        return None

    def _wait(self, waiting: Waiting, now: Time) -> Stage | None:
        verdict, claim = waiting.poll(now), waiting.tracker.claim
        if verdict is None:
            self._actions += waiting.tracker.poll(now)
            return None
        if verdict == "Granted":
            self.hold = HoldState(waiting.tracker)
            self._actions.append(Tell("granted", claim=claim))
            return self.hold
        if verdict == "FileAgain":
            return self._leave(Parting("Withdraw"), claim, _file_again, now)
        if warning := waiting.stranded(verdict):
            return self._leave(
                Parting("Withdraw"), claim, lambda left: Tell("failed", verdict if left.is_reached else warning), now
            )
        patience = LAST_TRY if isinstance(verdict, Unavailable) else TIMEOUT_GRACE
        return self._leave(Parting("Withdraw", patience), claim, lambda _: Tell("failed", verdict), now)

    def _keep(self, hold: HoldState, now: Time) -> Stage | None:
        hold.update(now)
        if self._is_called_off:
            hold.end()
        if self._parting:
            return self._obey(self._parting, hold.tracker, now)
        if self._renewal and (answer := Tell("extended", hold.lost) if hold.lost else self._renewal.poll(now)):
            self._actions.append(answer)
            self._renewal = None
        if hold.needs_tracking():
            self._actions += hold.tracker.poll(now)
        return None

    def _obey(self, parting: Parting, tracker: Tracker, now: Time) -> Stage:
        if parting.word == "ReleaseUnlessCutShort":
            reason = self.hold.unfinished() if self.hold else None
            parting = replace(parting, word="Abandon" if reason else "Release", reason=reason)
        if self.hold:
            self.hold.end()
        if parting.word != "Done":
            return self._leave(parting, tracker.claim, lambda left: Tell("parted", left.error), now)
        self._actions.append(HANG_UP)
        return Reporting(self.terms, tracker.claim, tracker.is_gone, parting.patience, now)

    def _leave(self, goal: Parting, claim: Claim, sequel: Sequel | None, now: Time) -> Leaving:
        self._actions.append(HANG_UP)
        self._sequel = sequel
        return Leaving(self.terms, goal, claim, now)

    def _last_answer(self, sequel: Sequel, outcome: Outcome) -> Tell:
        if self._parting and self._parting.word == "Withdraw":
            return Tell("parted", None if outcome.is_reached else outcome.error)
        return sequel(outcome)


def _file_again(left: Outcome) -> Tell:
    return Tell("fileAgain") if left.is_reached else Tell("failed", left.error)
