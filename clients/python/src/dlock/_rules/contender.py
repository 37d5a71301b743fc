"""The state machine for one claim name. After each input, the driver calls `poll` and carries out its actions.

Filing ──► Waiting ──► HoldState ──► Leaving ──► done
              └────────────▲────────────▲
An adopted claim's Renewal ┘
"""

from typing import Literal

from .._errors import LockError, Unavailable
from .claim import Claim
from .durations import NEVER, Time, next_timer
from .filing import Filing
from .hold import HoldState
from .leaving import Leaving
from .protocol import HEARTBEAT, PATIENCE, Action, Call, Parting, Reply, Tell, Terms
from .renewal import Renewal
from .tracker import Tracker
from .waiting import LAST_TRY, Waiting

Tracking = Waiting | Renewal | HoldState
# A LockError is a failure with no claim to clean up, of which the next poll tells the caller.
Stage = Filing | LockError | Tracking | Leaving | Literal["Done"]


class Contender:
    def __init__(self, terms: Terms, now: Time, adopted: Claim | None = None) -> None:
        """It files a claim, or renews an adopted one and reports the grant once that counts."""
        self.terms = terms
        # From the grant on.
        self.hold: HoldState | None = None
        # The caller's last word.
        self.parting: Parting | None = None
        self._stage: Stage = (
            Renewal(terms, Tracker(adopted, None, now, terms.jitter), 0, now) if adopted else Filing(terms, now)
        )
        self._is_called_off = False
        self._actions: list[Action] = []

    @property
    def is_filing(self) -> bool:
        """While it is, keep back what the watch shows: it cannot tell yet which claim is its own."""
        return isinstance(self._stage, Filing)

    @property
    def is_done(self) -> bool:
        return self._stage == "Done"

    @property
    def claim(self) -> Claim | None:
        """The newest version of its claim, while news of that can matter."""
        stage = self._stage
        return (
            stage.tracker.claim
            if isinstance(stage, Waiting) or (isinstance(stage, HoldState) and stage.needs_tracking())
            else None
        )

    def part(self, parting: Parting) -> None:
        """Only the first one counts."""
        self.parting = self.parting or parting

    def call_off(self) -> None:
        """Tells the work to stop, and renews no more. The claim stays until the last word, or its TTL's end."""
        self._is_called_off = True

    def extend_ttl(self, ttl: Time, now: Time) -> None:
        if isinstance(self._stage, HoldState):
            self._stage.extension = Renewal(self.terms, self._stage.tracker, ttl, now)

    def observe(self, claim: Claim, is_deleted: bool) -> None:
        """Takes a version of a claim of its name that a watch showed. `is_deleted` if that was its last."""
        if isinstance(self._stage, Leaving):
            self._stage.observe(claim)
        elif isinstance(self._stage, Tracking):
            self._stage.tracker.observe(claim, is_deleted)

    def distrust_watch(self) -> None:
        if isinstance(self._stage, Tracking):
            self._stage.tracker.wants_read = True

    def note_watch_denial(self, error: LockError) -> None:
        if isinstance(self._stage, Waiting):
            self._stage.obstacle = error

    def answer(self, call: Call, sent: Time, reply: Reply, now: Time) -> None:
        stage = self._stage
        if call == HEARTBEAT:
            if isinstance(stage, Waiting):
                stage.take_heartbeat(reply)
        elif isinstance(stage, Tracking):
            stage.tracker.take_reply(call, sent, reply, now)
        elif isinstance(stage, Leaving):
            stage.take_reply(call, reply, now)
        elif isinstance(stage, Filing) and (filed := stage.take_reply(reply, now)):
            written = sent if call.verb == "Create" else None
            self._stage = (
                Waiting(self.terms, Tracker(filed, written, now, self.terms.jitter), now)
                if isinstance(filed, Claim)
                else filed
            )

    def poll(self, now: Time) -> list[Action]:
        self._actions = []
        while stage := self._advance(now):
            self._stage = stage
        return self._actions

    def next_wake(self, now: Time) -> Time:
        """When to poll again if nothing else happens. `now` is the time of the last poll."""
        return NEVER if isinstance(self._stage, str | LockError) else next_timer(now, *self._stage.timers())

    def _advance(self, now: Time) -> Stage | None:
        """Takes the step that is due, and gives the next stage unless it has to wait."""
        match self._stage:
            case Filing() as filing:
                if self.parting and filing.can_be_called_off():
                    return "Done"
                self._actions += filing.poll(now)
            case LockError() as error:
                return self._tell(Tell("failed", error), "Done")
            case Waiting() as waiting:
                return self._obey(self.parting, waiting.tracker, now) if self.parting else self._wait(waiting, now)
            case Renewal() as adoption:
                if self.parting:
                    return self._tell(Tell("parted"), "Done")
                if answer := adoption.poll(now):
                    return answer.error or self._grant(adoption.tracker)
                self._actions += adoption.tracker.poll(now)
            case HoldState() as hold:
                hold.update(now, self._is_called_off)
                if self.parting:
                    return self._obey(hold.end(self.parting), hold.tracker, now)
                self._actions += hold.poll(now)
            case Leaving() as leaving:
                self._actions += leaving.poll(now, has_left=bool(self.parting and self.parting.word == "Withdraw"))
                return "Done" if leaving.is_over else None
        return None

    def _wait(self, waiting: Waiting, now: Time) -> Stage | None:
        if (verdict := waiting.poll(now)) is None:
            self._actions += [*waiting.look_for_operator(now), *waiting.tracker.poll(now)]
            return None
        if verdict == "Granted":
            return self._grant(waiting.tracker)
        if verdict == "FileAgain":
            sequel, warning, patience = Tell("fileAgain"), None, PATIENCE
        else:
            sequel, warning = Tell("failed", verdict), waiting.stranded(verdict)
            patience = PATIENCE if warning else LAST_TRY if isinstance(verdict, Unavailable) else 2 * LAST_TRY
        return self._tell(
            Tell("hangUp"),
            Leaving(self.terms, Parting("Withdraw", patience), waiting.tracker.claim, now, sequel, warning),
        )

    def _grant(self, tracker: Tracker) -> Stage:
        self.hold = HoldState(tracker)
        return self._tell(Tell("granted", claim=tracker.claim), self.hold)

    def _obey(self, parting: Parting, tracker: Tracker, now: Time) -> Stage:
        if parting.word == "Detach":
            return self._tell(Tell("parted"), "Done")
        return self._tell(Tell("hangUp"), Leaving(self.terms, parting, tracker.claim, now))

    def _tell(self, news: Tell, next_stage: Stage) -> Stage:
        self._actions.append(news)
        return next_stage
