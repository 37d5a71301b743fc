"""Where a user's credentials come from."""

import asyncio
import math
import time
from dataclasses import dataclass, field, replace

from .._errors import Unauthenticated, Unavailable
from .entry import Entry, bad_kubeconfig
from .kubeconfig import Found
from .oidc import Oidc
from .plugin import Plugin
from .route import Tls, basic

# How long what was read from a file counts as fresh, and how long before its expiry a credential is refreshed.
_FILE_LIFE = _LEAD = 60
_PAUSE_IF_EXPIRED = 5


@dataclass(frozen=True)
class Credential:
    """Two are equal if they prove the same."""

    authorization: str = field(repr=False)
    tls: Tls
    # By the wall clock.
    expires: float = field(compare=False)

    def refresh_time(self, asked_at: float, previous_expiry: float = -math.inf) -> float:
        now = time.time()
        if self.expires <= now:
            return now + _PAUSE_IF_EXPIRED
        # A plugin with a cache gives the same credential until that has expired.
        if self.expires <= previous_expiry:
            return self.expires
        return self.expires - min(_LEAD + now - asked_at, (self.expires - now) / 2)


class Source:
    """What the kubeconfig itself holds outranks a helper."""

    def __init__(self, found: Found) -> None:
        self._cluster = found.cluster if found.url.scheme == "https" else Entry()
        self._user = user = found.user
        self.helper: Oidc | Plugin | None = None
        if any(user.text(key) for key in ("token", "tokenFile", "username")):
            return
        if provider := user.entry("auth-provider"):
            if provider.text("name") != "oidc":
                raise Unavailable(f"this client lacks the auth-provider {provider.text('name')}: use an `exec` plugin")
            self.helper = Oidc(provider.entry("config"), found.user_name)
        elif user.entry("exec") and not (user.text("client-certificate") or user.text("client-certificate-data")):
            self.helper = Plugin(user.entry("exec"), found.cluster)

    def __str__(self) -> str:
        return str(self.helper or "the disk with the credentials")

    async def fetch(self, *, is_first: bool = True) -> Credential:
        stored = await asyncio.to_thread(self.stored, is_first=is_first)
        if self.helper is None:
            return stored
        token, chain, key, expires = await self.helper.fetch(is_first=is_first)
        tls = replace(stored.tls, chain=chain, key=key, _context=None) if chain else stored.tls
        return await asyncio.to_thread(self._checked, Credential(token and f"Bearer {token}", tls, expires))

    def stored(self, *, is_first: bool) -> Credential:
        cluster, user = self._cluster, self._user
        chain = user.content("client-certificate")
        key = chain and user.content("client-key")
        tls = Tls(cluster.content("certificate-authority"), cluster.flag("insecure-skip-tls-verify"), chain, key)
        if tls.authorities and tls.is_insecure:
            raise bad_kubeconfig("insecure-skip-tls-verify would ignore the certificate-authority: remove one of them")
        has_files = user.path("tokenFile") or user.path("client-certificate") or cluster.path("certificate-authority")
        expires = time.time() + _FILE_LIFE if has_files else math.inf
        return self._checked(Credential(self._stored_header(is_first), tls, expires))

    def _stored_header(self, is_first: bool) -> str:
        user, token = self._user, self._user.text("token").strip()
        if path := user.path("tokenFile"):
            try:
                newest, cause = path.read_text(errors="replace").strip(), "it is empty"
            except OSError as error:
                newest, cause = "", str(error.strerror)
            # Later on, what the file last held is the newer of the two.
            if not (token := newest or (token if is_first else "")):
                raise Unauthenticated(f"cannot read the token file {path}: {cause}")
        if token:
            return f"Bearer {token}"
        return user.text("username") and basic(user.text("username"), user.text("password"))

    def _checked(self, credential: Credential) -> Credential:
        if not credential.authorization.isprintable():
            raise Unauthenticated(f"{self} gave a token with a control character, which cannot be sent")
        if credential.tls.chain:
            credential.tls.context()
        return credential
