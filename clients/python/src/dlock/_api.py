"""The requests of one client in one namespace."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Literal

import aiohttp

from ._enclosing import enclosing_names
from ._errors import Forbidden, LockBusy, LockError, LockLost, Unavailable
from ._failures import Refusal
from ._link import Link
from ._rules.claim import MARK, Claim, Json, conditions_of
from ._rules.durations import SECOND, Time
from ._rules.names import is_hashed_from, lock_object_name
from ._rules.protocol import ATTEMPT, READ, Call, Failure, Reply, unreachable

# Whatever a request ends in is its failure. Nobody would see an exception that ended a background task.
REQUEST_ERRORS = (Exception,)

_LABEL = "dlock.dev/client"
# A restored claim has no client, and would take its lock for nobody.
_NO_BACKUP = {"velero.io/exclude-from-backup": "true"}
_STRICT = {"fieldValidation": "Strict"}
# For a request whose answer is not needed.
_BRIEFLY = 2 * SECOND


class Api:
    def __init__(self, link: Link, namespace: str) -> None:
        self.link = link
        self._namespace = namespace
        self._client_id = secrets.token_hex(16)
        self.own_claims = {"labelSelector": f"{_LABEL}={self._client_id}"}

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

    @asynccontextmanager
    async def watch(
        self, resource: Literal["lockclaims", "distributedlocks"], query: dict[str, str], seconds: int
    ) -> AsyncIterator[AsyncIterator[Json]]:
        query = query | {"watch": "true", "timeoutSeconds": str(seconds)}
        async with self.link.open("GET", self._path(resource), query, None, seconds * SECOND + ATTEMPT) as response:
            yield _events(response.content)

    async def explain(self, error: LockError, spec: Json) -> LockError:
        """Adds what only the lock can tell: who holds it, or why its claims get no answer."""
        if not isinstance(error, LockBusy) and not str(error).startswith("no dlock operator"):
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
            return Unavailable(f"did not get the lock {spec['lock']}: {ready['message']}")
        return error

    def failure(self, cause: Exception) -> Failure:
        server, is_first_contact = self.link.login.server, not self.link.has_met_server
        if isinstance(cause, Refusal):
            return Failure(cause.kind, cause.explain(server, self._namespace), retry_after=cause.retry_after)
        error = unreachable(server, "no answer in time" if isinstance(cause, asyncio.TimeoutError) else str(cause))
        was_not_sent = isinstance(cause, aiohttp.ClientConnectorError)
        return Failure("Unserved" if was_not_sent else "Unanswered", error, is_first_contact)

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

    async def _request(self, method: str, path: str, query: dict[str, str], body: Json | None, timeout: Time) -> Json:
        async with self.link.open(method, path, query, body, timeout) as response:
            answer: Json = json.loads(await response.read())
            return answer

    def _lock_path(self, spec: Json) -> str:
        return f"{self._path('distributedlocks', spec.get('lockNamespace'))}/{lock_object_name(spec['lock'])}"

    def _path(self, resource: str, namespace: str | None = None) -> str:
        return f"/apis/dlock.dev/v1alpha1/namespaces/{namespace or self._namespace}/{resource}"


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
