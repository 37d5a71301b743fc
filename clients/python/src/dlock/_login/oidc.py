"""A kubeconfig's `auth-provider: oidc`."""

import asyncio
import base64
import json
import math
import sys
import time
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import quote_plus

import yaml
from yarl import URL

from .._background import log
from .._errors import Unauthenticated
from .._rules.claim import Json
from .entry import Entry, parse
from .proxy import Proxy
from .route import Pool, Tls, basic, describe

# An id-token with less time left counts as expired.
_SHORTEST_LIFE = 10
_PATIENCE = 30


class Oidc:
    def __init__(self, settings: Entry, user: str) -> None:
        self._settings = settings
        self._user = user
        # The settings as they were last seen in the kubeconfig.
        self._saved = settings.fields

    def __str__(self) -> str:
        return "the OIDC issuer"

    async def fetch(self, *, is_first: bool) -> tuple[str, bytes, bytes, float]:
        """As `Plugin.fetch`."""
        if not (is_first and self._has_live_token()):
            try:
                await asyncio.wait_for(self._refresh(), _PATIENCE)
            except Exception as cause:  # noqa: BLE001 - the issuer may answer anything
                raise Unauthenticated(f"cannot refresh the OIDC id-token: {describe(cause)}") from None
        token = self._settings.text("id-token")
        return token, b"", b"", _expiry(token)

    def _has_live_token(self) -> bool:
        token = self._settings.text("id-token")
        return bool(token) and _expiry(token) > time.time() + _SHORTEST_LIFE

    def _needed(self, name: str) -> str:
        if not self._settings.text(name):
            raise ValueError(f"the kubeconfig has no {name}")
        return self._settings.text(name)

    async def _refresh(self) -> None:
        """Many issuers take a refresh token only once, so all who share a kubeconfig must share what it gets them."""
        file, old_token = self._settings.file, self._settings.text("id-token")
        with ExitStack() as turn:
            with suppress(OSError, ValueError, LookupError):
                await _take_turn(turn, turn.enter_context(file.open("rb")).fileno())
                if (in_file := self._settings_in(parse(file.read_bytes()))) != self._saved:
                    self._settings, self._saved = Entry(in_file, file), in_file
            if self._settings.text("id-token") != old_token and self._has_live_token():
                return
            answer = await self._redeem()
            if not answer.get("id_token"):
                raise ValueError("the issuer sent no id_token. The login needs the scope openid")
            tokens = {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token")}
            self._settings = Entry(self._settings.fields | {key: it for key, it in tokens.items() if it}, file)
            try:
                self._save()
            except (OSError, ValueError, LookupError) as cause:
                log.warning("cannot save the new OIDC tokens in %s: %s", file, cause)

    def _settings_in(self, documents: list[Json]) -> Json:
        users = [it for of in documents for it in Entry(of).entries("users") if it.text("name") == self._user]
        return users[0].entry("user").entry("auth-provider").entry("config").fields

    def _save(self) -> None:
        """In place, which keeps links and the file's mode, and in one write that covers the old text."""
        with self._settings.file.open("r+b") as file:
            documents = parse(old := file.read())
            self._settings_in(documents).update(self._settings.fields)
            new = yaml.safe_dump_all(documents, sort_keys=False).encode()
            file.seek(0)
            file.write(new.ljust(len(old), b"\n"))
            file.truncate(len(new))
        self._saved = self._settings.fields

    async def _redeem(self) -> Json:
        """An issuer wants the client's name and secret either in a header or in the form."""
        grant = {"grant_type": "refresh_token", "refresh_token": self._needed("refresh-token")}
        client, secret = self._needed("client-id"), self._settings.text("client-secret")
        discovery = self._needed("idp-issuer-url").rstrip("/") + "/.well-known/openid-configuration"
        status, about = await self._ask("GET", discovery, {})
        if not (endpoint := about.get("token_endpoint")):
            raise ValueError(f"{discovery} answered {status} with no token_endpoint")
        in_header = {"Authorization": basic(quote_plus(client), quote_plus(secret))}
        status, answer = await self._ask("POST", endpoint, in_header, data=grant)
        if status != 200:
            in_form = {"client_id": client} | ({"client_secret": secret} if secret else {})
            second = await self._ask("POST", endpoint, {}, data=grant | in_form)
            # If the first way was the right one, its answer has the true cause.
            status, answer = (status, answer) if second[1].get("error") == "invalid_client" else second
        if status != 200:
            # Its `error_description` may quote the token.
            raise ValueError(f"the issuer answered {status} {answer.get('error', '')!s:.100}")
        return answer

    async def _ask(self, method: str, address: str, headers: dict[str, str], **options: Any) -> tuple[int, Json]:
        url, tls = URL(address), Tls(self._settings.content("idp-certificate-authority"))
        pool = Pool(proxy := Proxy.choose(url))
        try:
            response = await pool.request(method, url, tls, headers, allow_redirects=method == "GET", **options)
            body = await response.read()
        except Exception as cause:  # noqa: BLE001 - each kind of proxy has its own
            raise ValueError(f"cannot reach {url.origin()}{proxy or ''} ({describe(cause)})") from None
        finally:
            await pool.close()
        with suppress(ValueError, TypeError):
            return response.status, dict(json.loads(body))
        return response.status, {}


async def _take_turn(until: ExitStack, file: int) -> None:
    """Keeps other dlock processes from refreshing."""
    if sys.platform != "win32":
        import fcntl

        # Closing would not do if a forked child has the file too.
        until.callback(fcntl.flock, file, fcntl.LOCK_UN)
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            await asyncio.sleep(0.02)


def _expiry(id_token: str) -> float:
    with suppress(ValueError, LookupError, TypeError):
        return float(json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))["exp"])
    return math.inf
