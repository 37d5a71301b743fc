"""Running a kubeconfig's `exec` plugin."""

import asyncio
import base64
import importlib.util
import json
import math
import os
import subprocess
from typing import Any

from .._background import is_patched
from .._errors import Unauthenticated, Unavailable
from .._rules.claim import Json
from .._rules.durations import timestamp
from .entry import Entry, parse

_EXTENSION = "client.authentication.k8s.io/exec"
_LONGEST_OUTPUT = 1 << 20


class Plugin:
    def __init__(self, settings: Entry, cluster: Entry) -> None:
        self._settings = settings
        self._cluster = cluster
        # A bare command is looked up in PATH.
        self._command = str(settings.path("command")) if "/" in settings.text("command") else settings.text("command")

    def __str__(self) -> str:
        """Without its arguments, which may hold a secret."""
        return f"the login plugin {self._command or 'with no `command`'}"

    async def fetch(self, *, is_first: bool) -> tuple[str, bytes, bytes, float]:
        """Gives a token, a certificate and its key, and when they expire."""
        output = await self._run()
        try:
            status = Entry(parse(output)[0]["status"])
            token, expiry = status.text("token"), status.text("expirationTimestamp")
            chain, key = status.text("clientCertificateData").encode(), status.text("clientKeyData").encode()
            expires = timestamp(expiry).timestamp() if expiry else math.inf
        except (LookupError, ValueError, AttributeError, Unavailable):
            raise Unauthenticated(f"{self} printed no ExecCredential with a valid `status`") from None
        if not token and not chain:
            raise Unauthenticated(f"{self} gave neither a token nor a certificate")
        return token.strip(), chain, key, expires

    async def _run(self) -> bytes:
        settings, mode = self._settings, self._settings.text("interactiveMode")
        is_interactive = mode != "Never" and os.isatty(0)
        if mode == "Always" and not is_interactive:
            raise Unauthenticated(f"{self} has `interactiveMode: Always`, and standard input is not a terminal")
        spec: Json = {"interactive": is_interactive}
        if settings.flag("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        info = {"kind": "ExecCredential", "apiVersion": settings.text("apiVersion"), "spec": spec}
        variables = {it.text("name"): it.text("value") for it in settings.entries("env")}
        try:
            # Not on the loop's thread, where gevent would put off closing the pipes for ever.
            process = await asyncio.to_thread(
                _subprocess().Popen,
                [self._command, *settings.texts("args")],
                env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(info)},
                stdin=None if is_interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except FileNotFoundError:
            raise Unauthenticated(f"{self} was not found. {settings.text('installHint')}".strip()) from None
        except (OSError, ValueError) as error:
            raise Unauthenticated(f"{self} cannot start: {error}") from None

        def read() -> bytes:
            with process:
                return bytes(process.stdout.read(_LONGEST_OUTPUT))

        try:
            output = await asyncio.to_thread(read)
        finally:
            process.kill()
        if process.returncode:
            raise Unauthenticated(f"{self} failed with exit status: {process.returncode}")
        return output

    def _cluster_info(self) -> Json:
        cluster = self._cluster
        extensions = {it.text("name"): it.fields.get("extension") for it in cluster.entries("extensions")}
        info: Json = {key: cluster.text(key) for key in ("server", "tls-server-name", "proxy-url")} | {
            "insecure-skip-tls-verify": cluster.flag("insecure-skip-tls-verify"),
            "certificate-authority-data": base64.b64encode(cluster.content("certificate-authority")).decode(),
            "config": extensions.get(_EXTENSION),
        }
        return {key: value for key, value in info.items() if value}


def _subprocess() -> Any:
    """gevent's works only on the main thread, and its patch breaks the original. So this is a copy of that."""
    if not (is_patched("subprocess") and (spec := subprocess.__spec__) and spec.loader):
        return subprocess
    copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(copy)
    return copy
