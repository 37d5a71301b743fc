"""What a contender is told, what it asks for, and the replies that it takes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from .._errors import LockError, Unavailable
from .claim import Claim, Json
from .durations import NEVER, SECOND, Time, read

# How long a caller is kept waiting by a cluster or an operator that does not answer.
PATIENCE = 8 * SECOND
# The time-out of one request.
ATTEMPT = 5 * SECOND
# How long the clean-up of a claim goes on after its caller has had an answer.
PERSISTENCE = 60 * SECOND
# How long a waiter with no time-out sits out calls that fail.
OUTAGE = 600 * SECOND
# A waiter must renew within this time, or its TTL if that is less.
WAITER_TTL = 30 * SECOND


@dataclass
class Terms:
    """What stays the same for all the claims of one acquisition."""

    spec: Json
    began: Time
    server: str
    # A random share that is added to each pause, in 256ths.
    jitter: int
    is_refiled: bool = False
    # What a slow link adds to each wait for an answer.
    slack: Time = 0

    def __post_init__(self) -> None:
        self.timeout = read(self.spec["waitTimeout"]) if "waitTimeout" in self.spec else NEVER

    def no_answer(self) -> Unavailable:
        return unreachable(self.server, "no answer in time")


def unreachable(server: str, cause: str) -> Unavailable:
    return Unavailable(
        f"cannot reach {server} ({cause}): check the network, and the context with `kubectl cluster-info`"
    )


@dataclass(frozen=True)
class Call:
    """One request about the claim. `KeepPlace` and `Delete` name this very version of it, the other writes its UID."""

    verb: Literal["Create", "Read", "Renew", "KeepPlace", "Abandon", "Done", "Delete", "Heartbeat"]
    claim: Claim | None = None
    # The fields of the spec that it writes, other than `renewTime`.
    spec: Json | None = None


READ, HEARTBEAT = Call("Read"), Call("Heartbeat")

# Unserved: it did not happen, and may work later. Unanswered: it may have happened, or may yet.
FailureKind = Literal["Conflict", "Unserved", "Unanswered", "Denied", "Rejected"]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    error: LockError
    # The API server has never answered this client, so its address is probably wrong.
    is_first_contact: bool = False
    retry_after: Time = 0


# A time is when the API server last stored the operator's heartbeat.
Reply = Claim | Failure | datetime | Literal["Missing", "Deleted"]


@dataclass(frozen=True)
class Parting:
    """The caller's last word about its claim, and how long it waits for the answer."""

    word: Literal["Withdraw", "Release", "ReleaseUnlessCutShort", "Abandon", "Done", "Detach"]
    patience: Time = PATIENCE
    reason: str | None = None


@dataclass(frozen=True)
class Send:
    call: Call
    timeout: Time
    # Whether it may queue behind other such calls. A holder's never does.
    can_wait: bool = False


@dataclass(frozen=True)
class Tell:
    """News for the caller. After `hangUp` no call under way gets a reply, and `fileAgain` needs a new contender."""

    news: Literal["hangUp", "fileAgain", "granted", "failed", "extended", "parted", "reported"]
    error: LockError | None = None
    claim: Claim | None = None
    receipt: Literal["Recorded", "Stored"] | None = None


Action = Send | Tell
