"""Who holds a lock, and who waits for it."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from ._api import Api
from ._rules.claim import Claim, Json, conditions_of
from ._rules.durations import timestamp
from ._rules.names import check_lock_name, lock_object_name


@dataclass(frozen=True)
class _Claimant:
    claim: str
    namespace: str
    holder: str
    note: str | None
    mode: str
    """`Exclusive` or `Shared`."""
    permits: int
    item: str | None


@dataclass(frozen=True)
class Holder(_Claimant):
    """A claim that has a permit."""

    token: int
    slot: int
    acquired_at: datetime
    revoked: str | None
    """Why it must stop, if it must."""
    ended: str | None
    """How the hold ended, if it has ended but still keeps its permit."""


@dataclass(frozen=True)
class Waiter(_Claimant):
    """A claim in the queue."""

    priority: int
    since: datetime
    reason: str
    """Why it waits, such as `Queued`. Empty until an operator has seen it."""


@dataclass(frozen=True)
class LockReport:
    """A snapshot for people and dashboards. Only a grant makes it safe to act."""

    lock: str
    namespace: str
    phase: str
    """`Free`, `Held`, or `Blocked`: it has no live holder and still cannot be taken."""
    permits: int
    token: int | None
    """The last fencing token that was granted."""
    message: str | None
    holders: tuple[Holder, ...]
    """Oldest first."""
    queue: tuple[Waiter, ...]
    """The first is served first. Waiters in other namespaces are left out."""


async def inspect(api: Api, text: str) -> LockReport | None:
    name = lock_object_name(check_lock_name(text))
    lock = await api.repeat(partial(api.read_lock, name))
    status: Json = lock.get("status", {}) if lock else {"lockName": text}
    recorded = status.get("lockName", name)
    claims: dict[str, Claim] = {}
    for spelling in sorted({name, text, recorded if lock_object_name(recorded) == name else text}):
        found = await api.repeat(partial(api.list_claims, spelling))
        claims |= {it.uid: it for it in found if it.spec.get("lockNamespace", api.namespace) == api.namespace}
    status = _caught_up(status, claims)
    if not lock and "holders" not in status:
        return None
    holders = tuple(_holder(entry, claims.pop(entry["uid"], None)) for entry in status.get("holders", []))
    queue = tuple(map(_waiter, sorted((it for it in claims.values() if it.is_queued), key=_place)))
    phase, permits = status.get("phase", "Free"), lock.get("spec", {}).get("permits", 1)
    message = conditions_of(status).get("Ready", {}).get("message")
    return LockReport(recorded, api.namespace, phase, permits, status.get("token"), message, holders, queue)


def _caught_up(status: Json, claims: dict[str, Claim]) -> Json:
    """Shows a holder that was granted ahead of the write to its lock, as the operator is about to."""
    entries = status.get("holders", [])
    listed = {entry["uid"] for entry in entries}
    if (claim := next((it for it in claims.values() if _holds_ahead(it) and it.uid not in listed), None)) is None:
        return status
    token = claim.status["token"]
    entry = _wish(claim) | {"uid": claim.uid, "token": token, "acquiredAt": claim.status["acquiredAt"]}
    # The claims were read after the lock, so its holder may have come and gone several times since.
    entries = [*(it for it in entries if it["token"] > token or it["uid"] in claims), entry]
    return status | {"holders": entries, "phase": "Held", "token": max(status.get("token", 0), token), "conditions": []}


def _holds_ahead(claim: Claim) -> bool:
    has_permit = claim.phase in ("Held", "Revoked") and not claim.is_deleting and claim.reason != "LockLost"
    return has_permit and claim.status.get("grantedAhead", False)


def _wish(claim: Claim) -> Json:
    """The fields that holders and waiters share."""
    spec = claim.spec
    who = {"claim": claim.name, "namespace": claim.namespace, "holder": spec.get("holder") or claim.name}
    return who | {"mode": spec.get("mode", "Exclusive"), "permits": spec.get("permits", 1)}


def _holder(entry: Json, claim: Claim | None) -> Holder:
    return Holder(
        claim=entry["claim"],
        namespace=entry["namespace"],
        holder=(_wish(claim) if claim else entry)["holder"],
        note=claim.spec.get("note") if claim else None,
        mode=entry["mode"],
        permits=entry["permits"],
        item=entry.get("item"),
        token=entry["token"],
        slot=entry.get("slot", 0),
        acquired_at=timestamp(entry["acquiredAt"]),
        revoked=entry.get("revoked"),
        ended=entry.get("ended", {}).get("outcome"),
    )


def _waiter(claim: Claim) -> Waiter:
    note, item, priority = claim.spec.get("note"), claim.spec.get("item"), claim.spec.get("priority", 0)
    return Waiter(**_wish(claim), note=note, item=item, priority=priority, since=claim.created, reason=claim.reason)


def _place(claim: Claim) -> tuple[bool, int, datetime, int, str]:
    arrival = claim.status.get("arrival", claim.version)
    return "reenters" not in claim.spec, -claim.spec.get("priority", 0), claim.created, arrival, claim.uid
