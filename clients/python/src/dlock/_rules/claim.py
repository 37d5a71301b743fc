"""One version of a LockClaim, and the errors that it stands for."""

import re
from datetime import datetime
from typing import Any

from .._errors import AlreadyDone, Forbidden, Invalid, LockBusy, LockError, LockLost, Superseded, Unavailable, printable
from .durations import Time, read_ttl, timestamp

Json = dict[str, Any]

# Ends the `renewTime` of a claim whose client will acknowledge its grant if it is asked to.
MARK = " dlock.dev/unacknowledged"
GONE = "Gone"

_REFUSALS: dict[str, type[LockError]] = {
    **dict.fromkeys(["Superseded", "Preempted"], Superseded),
    "Forbidden": Forbidden,
    **dict.fromkeys(["Invalid", "UnknownItem", "CannotReenter", "BackendKeyInvalid", "BackendUnknown"], Invalid),
    **dict.fromkeys(["BackendUnavailable", "LockUnavailable"], Unavailable),
}


def conditions_of(status: Json) -> dict[str, Json]:
    return {condition["type"]: condition for condition in status.get("conditions", [])}


class Claim:
    def __init__(self, stored: Json) -> None:
        metadata, spec, status = stored["metadata"], stored["spec"], stored.get("status", {})
        conditions = conditions_of(status)
        self.metadata: Json = metadata
        self.spec: Json = spec
        self.status: Json = status
        self.name: str = metadata["name"]
        self.namespace: str = metadata["namespace"]
        self.uid: str = metadata["uid"]
        self.version = int(metadata["resourceVersion"])
        self.generation: int = metadata["generation"]
        self.lock: str = spec["lock"]
        self.phase: str | None = status.get("phase")
        self.reason: str = conditions.get("Acquired", {}).get("reason", "")
        self.message: str = conditions.get("Acquired", {}).get("message", "")
        self.asked_ttl: Time = read_ttl(spec.get("ttl", "0"))
        # The TTL in force, or the best guess before the operator has said.
        self.ttl_text: str = status.get("ttl") or spec.get("ttl", "30s")
        self.ttl = read_ttl(self.ttl_text)
        self.is_ttl_capped = "TTLCapped" in conditions

        self.is_deleting = "deletionTimestamp" in metadata
        self.is_final = self.phase in ("Expired", "Refused", "Released")
        self.is_queued = not self.is_deleting and self.phase in (None, "Waiting")
        self.is_abandoned = "abandon" in spec
        # Only a person may delete such a claim.
        self.has_ended_uncleanly = self.phase == "Expired" or (self.is_abandoned and not self.is_final)
        self.has_ended = self.is_deleting or self.is_final or self.is_abandoned
        self.has_ended_unabandoned = self.is_final and self.reason != "Abandoned"

        self.is_marked: bool = spec.get("renewTime", "").endswith(MARK)
        self.is_asked_to_acknowledge = self.phase == "Held" and "AwaitingAcknowledgement" in conditions
        self.awaits_acknowledgement = self.is_asked_to_acknowledge and self.is_marked

        self.is_done: bool = spec.get("done", False)
        self.has_key_to_record = "once" in spec and self.is_done and "token" in status and not self.is_final
        self.is_recorded = self.is_final and self.reason == "Done"

    @property
    def created(self) -> datetime:
        return timestamp(self.metadata["creationTimestamp"])

    def busy(self, reason: str, why: str) -> LockBusy:
        return LockBusy(f"did not get the lock {self.lock}: {why}", reason)

    def lost(self, reason: str, why: str) -> LockLost:
        return LockLost(f"lost the lock {self.lock}: {why}", reason)

    def deleted(self) -> LockLost:
        return self.lost(GONE, f"its claim {self.name} was released or deleted")

    def still_waiting(self) -> LockBusy:
        return self.busy("Queued", f"its claim {self.name} is still waiting. {self.message}".rstrip())

    def loss(self) -> LockLost | None:
        if self.has_key_to_record:
            return self.lost("Done", "its work was reported as done")
        if self.is_final or self.phase == "Revoked":
            return self.lost(self.reason, self.message)
        if self.is_abandoned:
            return self.lost("Abandoned", f"it was abandoned: {self.spec['abandon']}")
        return self.deleted() if self.is_deleting else None

    def refusal(self) -> LockError:
        if self.reason == "AlreadyDone":
            return self._already_done()
        busy = self.busy(self.reason, self.message)
        return _REFUSALS[self.reason](str(busy)) if self.reason in _REFUSALS else busy

    def _already_done(self) -> AlreadyDone:
        message = f"nothing to do under the lock {self.lock}: {self.message}"
        key = re.escape(printable(self.spec.get("once", "")))
        record = re.fullmatch(rf'"{key}" was done by (.*) at ([-0-9]+T[0-9:]+Z)\.?', self.message)
        if record is None:
            return AlreadyDone(message)
        return AlreadyDone(message, printable(record[1]), timestamp(record[2]))
