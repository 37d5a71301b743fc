"""What an answer other than success means to the caller, with the next step."""

import json
import re
from dataclasses import dataclass

from ._errors import Forbidden, Invalid, LockError, Unauthenticated, Unavailable
from ._rules.claim import Json
from ._rules.durations import SECOND, Time
from ._rules.protocol import FailureKind

_KINDS: dict[int, FailureKind] = {401: "Denied", 403: "Denied", 408: "Unanswered", 409: "Conflict", 429: "Unserved"}
_LONGEST_RETRY_AFTER = 60


@dataclass
class Refusal(Exception):
    code: int
    body: bytes
    retry_after_header: str

    def __post_init__(self) -> None:
        try:
            status = json.loads(self.body)
            self.said: str = status["message"][:600]
            self.about: Json = status.get("details") or {}
        except (ValueError, KeyError, TypeError):
            # A proxy has answered.
            self.said, self.about = self.body[:600].decode(errors="replace").strip(), {}

    @property
    def kind(self) -> FailureKind:
        return _KINDS.get(self.code, "Unanswered" if self.code >= 500 else "Rejected")

    @property
    def retry_after(self) -> Time:
        header = self.retry_after_header
        seconds: int = int(header) if header.isdecimal() else self.about.get("retryAfterSeconds", 0)
        return min(max(seconds, self.code == 429), _LONGEST_RETRY_AFTER) * SECOND

    def says_absent(self, name: str, resource: str = "lockclaims") -> bool:
        """A 404 from a proxy, for an unknown route or for the namespace proves nothing about the object."""
        return self.code == 404 and (self.about.get("kind"), self.about.get("name")) == (resource, name)

    def explain(self, server: str, namespace: str) -> LockError:
        said = self.said
        match self.code:
            case 401:
                return Unauthenticated(f"{server} does not accept the credentials: log in again, or use a fresh token")
            case 403 if '" cannot ' in said and 'in API group "dlock.dev"' in said:
                return Forbidden(f"{said}: ask for a RoleBinding to the ClusterRole dlock-user there")
            case 403 if "exceeded quota: " in said:
                advice = f"delete old claims, or raise it. See `kubectl describe quota -n {namespace}`"
                return Forbidden(f"a quota refuses the claim ({said}): {advice}")
            case 403:
                return Forbidden(said)
            case 404 if self.about.get("kind") == "namespaces":
                advice = f"name another, or run `kubectl create namespace {namespace}`"
                return Invalid(f"the namespace {namespace} does not exist: {advice}")
            case 404:
                advice = "check the context, or follow the README to `helm install` it"
                return Unavailable(f"dlock is not installed in this cluster (its CRDs are missing): {advice}")
            case 400 if "HTTP request to an HTTPS server" in said:
                return Unavailable(f"{server} wants TLS: begin the kubeconfig's `server` with https://")
            case 400 | 422 if option := _option_that_crds_lack(self.body):
                advice = "upgrade dlock with `helm upgrade`"
                return Unavailable(f"the CRDs in this cluster are older than this client, and lack {option}: {advice}")
            case 400 | 413 | 422:
                return Invalid(said)
        return Unavailable(f"{server} answered {self.code} ({said}): try again")


def _option_that_crds_lack(rejection: bytes) -> str | None:
    field = re.search(rb'strict decoding error: unknown field \\"([\w.]+)', rejection)
    return field[1].decode() if field else None
