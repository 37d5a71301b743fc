"""The requests of one client in one namespace."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import TypeVar

import aiohttp

from ._clock import now
from ._enclosing import enclosing_names
from ._errors import Forbidden, LockBusy, LockError, LockLost, Unauthenticated, Unavailable
from ._failures import Refusal
from ._link import Link
from ._login.refresh import Pending
from ._login.route import describe, was_not_sent
from ._rules.claim import MARK, Claim, Json, conditions_of
from ._rules.durations import NEVER, SECOND, Time, timestamp
from ._rules.names import is_hashed_from, lock_object_name
from ._rules.protocol import ATTEMPT, HEARTBEAT, PATIENCE, READ, Call, Failure, FailureKind, Reply, unreachable
from ._rules.retry import Retry
from ._rules.waiting import BUSY_OPERATOR

T = TypeVar("T")

# Whatever a request ends in is its failure. Nobody would see an exception that ended a background task.
REQUEST_ERRORS = (Exception,)

TURN = "dlock.dev/turn"
_LABEL = "dlock.dev/client"
# A restored claim has no client, and would take its lock for nobody.
_NO_BACKUP = {"velero.io/exclude-from-backup": "true"}
_STRICT = {"fieldValidation": "Strict"}
# For a request whose answer is not needed.
_BRIEFLY = 2 * SECOND


class Api:
    def __init__(self, link: Link, namespace: str) -> None:
        self.link = link
        self.namespace = namespace
        self._client_id = secrets.token_hex(16)
        self._heartbeat: asyncio.Task[Reply] | None = None
        self._heartbeat_stale_at = NEVER

    async def file(self, name: str, call: Call, timeout: Time) -> Reply:
        """A call of the filing, with the requests that `reenter_enclosing` and `override_freeze` add to it."""
        spec = dict(call.spec or {})
        wants_reentry = spec.pop("reenterEnclosing", False) and "reenters" not in spec
        if wants_reentry and (failure := await self._reenter(spec, timeout)):
            return failure
        if "overrideFreeze" in spec and (failure := await self._try_override(spec, timeout)):
            return failure
        reply = await self.perform(name, replace(call, spec=spec), timeout)
        if isinstance(reply, Claim) and reply.is_queued and "overrideFreeze" in reply.spec:
            return await self._record_override(reply, timeout)
        return reply

    async def perform(self, name: str, call: Call, timeout: Time) -> Reply:
        if call == HEARTBEAT:
            if self._heartbeat is None or now() >= self._heartbeat_stale_at:
                self._heartbeat, self._heartbeat_stale_at = asyncio.create_task(self._read_heartbeat(timeout)), NEVER
            return await asyncio.shield(self._heartbeat)
        try:
            return await self._perform(name, call, timeout)
        except Refusal as refusal:
            if refusal.says_absent(name):
                return "Missing"
            # Another UID is reported as a conflict or an invalid change. Only a read tells it from other rejections.
            if refusal.code in (409, 422) and call.claim and call.verb != "Delete":
                present = await self.perform(name, READ, timeout)
                if not isinstance(present, Claim) or present.uid != call.claim.uid:
                    return present if isinstance(present, Failure) else "Missing"
            return self.failure(refusal)
        except REQUEST_ERRORS as cause:
            return self.failure(cause)

    async def repeat(self, attempt: Callable[[Time], Awaitable[T]]) -> T:
        """For requests that no contender makes. An attempt gets its time-out."""
        retry = Retry(now(), PATIENCE, secrets.randbelow(256))
        while True:
            if (timeout := retry.begin(now())) is None:
                await asyncio.sleep((retry.next_at - now()) / SECOND)
                continue
            try:
                return await attempt(timeout)
            except REQUEST_ERRORS as cause:
                if not retry.after_failure(failure := self.failure(cause), now()):
                    raise failure.error from None

    async def read_lock(self, name: str, timeout: Time) -> Json:
        """Empty if there is none."""
        return await self._read(self._path("distributedlocks"), name, timeout)

    async def read_claim(self, name: str, timeout: Time) -> Claim | None:
        return Claim(stored) if (stored := await self._read(self._path("lockclaims"), name, timeout)) else None

    async def list_claims(self, lock: str, timeout: Time) -> list[Claim]:
        query = {"fieldSelector": "spec.lock=" + re.sub(r"[\\,=]", r"\\\g<0>", lock)}
        return [
            Claim(it) for it in (await self._request("GET", self._path("lockclaims"), query, None, timeout))["items"]
        ]

    async def make_own(self, claim: Claim, turn: str, timeout: Time) -> Claim:
        """Moves this very version of a claim to this client's watch."""
        metadata: Json = {"uid": claim.uid, "resourceVersion": str(claim.version)}
        patch = {"metadata": metadata | {"annotations": {TURN: turn}, "labels": {_LABEL: self._client_id}}}
        try:
            return Claim(
                await self._request("PATCH", f"{self._path('lockclaims')}/{claim.name}", _STRICT, patch, timeout)
            )
        except Refusal as refusal:
            # It has gone since it was read, which the next read tells.
            raise replace(refusal, code=409) if refusal.says_absent(claim.name) else refusal from None

    @asynccontextmanager
    async def watch(self, seconds: int) -> AsyncIterator[AsyncIterator[Json]]:
        # From version 0 the server first shows the claims that it has, so no list is needed.
        query = {"labelSelector": f"{_LABEL}={self._client_id}", "resourceVersion": "0"}
        query |= {"watch": "true", "timeoutSeconds": str(seconds)}
        async with self.link.open("GET", self._path("lockclaims"), query, None, seconds * SECOND + ATTEMPT) as response:
            yield _events(response.content)

    async def explain(self, error: LockError, spec: Json) -> LockError:
        """Adds what only the lock can tell: who holds it, or why its claims get no answer."""
        if not isinstance(error, LockBusy) and not str(error).startswith(BUSY_OPERATOR):
            return error
        try:
            status = (await self._request("GET", self._lock_path(spec), {}, None, _BRIEFLY)).get("status", {})
        except REQUEST_ERRORS:
            return error
        if isinstance(error, LockBusy):
            item = spec.get("item")
            in_the_way = [it for it in status.get("holders", []) if item is None or it.get("item", item) == item]
            oldest = min(in_the_way, key=lambda entry: "ended" in entry, default=None)
            error.holder = oldest["holder"] if oldest else status.get("externalHolder")
        elif (ready := conditions_of(status).get("Ready", {})).get("reason") == "ClaimUnavailable":
            return Unavailable(f"the operator cannot answer for the lock {spec['lock']}: {ready['message']}")
        return error

    def failure(self, cause: Exception) -> Failure:
        server, is_first_contact = self.link.login.server, not self.link.has_met_server
        if isinstance(cause, Refusal):
            return Failure(cause.kind, cause.explain(server, self.namespace), retry_after=cause.retry_after)
        if isinstance(cause, Pending):
            return Failure("Unserved", Unavailable(str(cause)))
        if isinstance(cause, LockError):
            return Failure("Denied" if isinstance(cause, Unauthenticated) else "Rejected", cause)
        kind: FailureKind = "Unserved" if was_not_sent(cause) else "Unanswered"
        return Failure(kind, unreachable(server, describe(cause)), is_first_contact)

    async def _read_heartbeat(self, timeout: Time) -> Reply:
        """One read serves all the claims of a client, and for a second."""
        paths = (f"/apis/coordination.k8s.io/v1/namespaces/{it}/leases" for it in {"kube-public", self.namespace})
        try:
            leases = await asyncio.gather(*(self._read(path, "dlock-installation", timeout) for path in paths))
            times = [
                timestamp(write["time"])
                for lease in (it.get("metadata", {}) for it in leases)
                if lease.get("annotations", {}).get("dlock.dev/serves") in ("*", self.namespace)
                for write in lease.get("managedFields", [])
                if "time" in write
            ]
            return max(times) if times else "Missing"
        except REQUEST_ERRORS as cause:
            return self.failure(cause)
        finally:
            self._heartbeat_stale_at = now() + SECOND

    async def _reenter(self, spec: Json, timeout: Time) -> Failure | None:
        """Fails if the enclosing hold is over: a new one would hide that the caller has not had the lock all along."""
        lost = None
        for name in reversed(enclosing_names()):
            reply = await self.perform(name, READ, timeout)
            if isinstance(reply, Failure):
                return reply
            if isinstance(reply, Claim) and self._lock_path(reply.spec) == self._lock_path(spec):
                if reply.phase == "Held" and not reply.loss():
                    spec["reenters"] = {"name": name, "uid": reply.uid}
                    return None
                lost = name
                break
            if reply == "Missing" and is_hashed_from(name, spec["lock"]):
                lost = name
        why = f"the enclosing claim {lost} does not hold {spec['lock']}: for a new hold, unset DLOCK_CLAIM"
        return Failure("Rejected", LockLost(why)) if lost else None

    async def _try_override(self, spec: Json, timeout: Time) -> Failure | None:
        """Tries the right first, so that a caller without it changes nothing."""
        try:
            await self._request("PATCH", self._lock_path(spec), {"dryRun": "All"}, {}, timeout)
        except REQUEST_ERRORS as cause:
            if not isinstance(cause, Refusal) or cause.code != 404:
                return self._failure_as_admin(cause)
            # A lock that does not exist has no freeze.
            del spec["overrideFreeze"]
        return None

    async def _record_override(self, claim: Claim, timeout: Time) -> Reply:
        record = {"reason": claim.spec["overrideFreeze"]}
        with suppress(*REQUEST_ERRORS):
            review = await self._request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}, {}, _BRIEFLY)
            record["by"] = review["status"]["userInfo"]["username"][:253]
        patch = {"metadata": {"annotations": {f"dlock.dev/override-{claim.uid}": json.dumps(record)}}}
        try:
            await self._request("PATCH", self._lock_path(claim.spec), _STRICT, patch, timeout)
        except REQUEST_ERRORS as cause:
            # The claim exists by now, so the contender must look for it again.
            return replace(self._failure_as_admin(cause), kind="Unanswered")
        return claim

    def _failure_as_admin(self, cause: Exception) -> Failure:
        failure = self.failure(cause)
        message = str(failure.error).replace("ClusterRole dlock-user", "ClusterRole dlock-admin")
        return replace(failure, error=Forbidden(message)) if isinstance(failure.error, Forbidden) else failure

    async def _perform(self, name: str, call: Call, timeout: Time) -> Reply:
        claims, spec = self._path("lockclaims"), call.spec or {}
        if call.verb == "Create":
            body = {
                "apiVersion": "dlock.dev/v1alpha1",
                "kind": "LockClaim",
                "metadata": {"name": name, "labels": {_LABEL: self._client_id} | _NO_BACKUP},
                "spec": spec | {"renewTime": _new_renew_time() + MARK},
            }
            return Claim(await self._request("POST", claims, _STRICT, body, timeout))
        if call.claim is None:
            return Claim(await self._request("GET", f"{claims}/{name}", {}, None, timeout))
        same_claim = {"uid": call.claim.uid}
        same_version = same_claim | {"resourceVersion": str(call.claim.version)}
        if call.verb == "Delete":
            await self._request("DELETE", f"{claims}/{name}", {}, {"preconditions": same_version}, timeout)
            return "Deleted"
        if call.verb == "KeepPlace":
            same_claim, spec = same_version, {"renewTime": _new_renew_time() + MARK}
        elif call.verb == "Renew":
            spec = spec | {"renewTime": _new_renew_time()}
        patch = {"metadata": same_claim, "spec": spec}
        return Claim(await self._request("PATCH", f"{claims}/{name}", _STRICT, patch, timeout))

    async def _read(self, path: str, name: str, timeout: Time) -> Json:
        try:
            return await self._request("GET", f"{path}/{name}", {}, None, timeout)
        except Refusal as refusal:
            if refusal.says_absent(name, path.rpartition("/")[2]):
                return {}
            raise

    async def _request(self, method: str, path: str, query: dict[str, str], body: Json | None, timeout: Time) -> Json:
        async with self.link.open(method, path, query, body, timeout) as response:
            answer: Json = json.loads(await response.read())
            return answer

    def _lock_path(self, spec: Json) -> str:
        return f"{self._path('distributedlocks', spec.get('lockNamespace'))}/{lock_object_name(spec['lock'])}"

    def _path(self, resource: str, namespace: str | None = None) -> str:
        return f"/apis/dlock.dev/v1alpha1/namespaces/{namespace or self.namespace}/{resource}"


async def _events(stream: aiohttp.StreamReader) -> AsyncIterator[Json]:
    """aiohttp's own reading of lines stops at a length that a lock with many holders exceeds."""
    unfinished = b""
    async for chunk in stream.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield json.loads(line)


def _new_renew_time() -> str:
    """A repeated value would be a silent no-op, so this does not rely on the clock moving."""
    return f"{datetime.now(timezone.utc).isoformat(timespec='milliseconds')} {secrets.token_hex(4)}"
