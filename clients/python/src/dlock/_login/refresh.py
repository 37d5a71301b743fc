"""When a credential is replaced. No request waits for that until the API server has refused the old one."""

import asyncio
import time
from dataclasses import replace

from .._background import log
from .._errors import LockError, Unauthenticated
from . import Login
from .sources import Credential

# A login in a browser can take minutes.
_LONGEST_REFRESH = 300
# The pause after a refresh that did not help. It doubles.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0


class Pending(Exception):
    """The API server has refused the credential, and a refresh is still under way."""


class Refresher:
    """One for each process, on its background loop. The credential is in the login, where a forked child finds it."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._running: asyncio.Task[None] | None = None
        self._is_refused = False
        # The credential before, if that still worked, until the current one has been accepted.
        self._fallback: Credential | None = None
        self._failure: LockError | None = None
        self._pause = self._paused_until = 0.0

    def current(self) -> Credential:
        if time.time() >= self._login.refresh_at:
            self._begin()
        return self._login.credential

    def note_accepted(self, accepted: Credential) -> None:
        if accepted == self._login.credential:
            self._is_refused, self._fallback = False, None
            if not self._failure:
                self._pause = self._paused_until = 0

    async def replace(self, refused: Credential, seconds: float) -> bool:
        """After a 401, gives whether there is another credential to try. The refresh may outlast this wait."""
        login = self._login
        if refused == login.credential and self._fallback:
            self._failure = Unauthenticated(f"{login.source} gave new credentials that are refused too")
            login.credential, login.refresh_at, self._fallback = self._fallback, time.time(), None
        elif refused == login.credential:
            self._is_refused = True
            if (running := self._begin()) and (await asyncio.wait([running], timeout=seconds))[1]:
                raise Pending(f"{login.source} has not answered yet: check it")
        if refused == login.credential and self._failure:
            raise Unauthenticated(str(self._failure))
        return refused != login.credential

    def _begin(self) -> asyncio.Task[None] | None:
        if time.monotonic() >= self._paused_until:
            self._running = self._running or asyncio.create_task(self._refresh())
        return self._running

    async def _refresh(self) -> None:
        login, began = self._login, time.time()
        try:
            fresh = await asyncio.wait_for(login.source.fetch(is_first=False), _LONGEST_REFRESH)
        except (LockError, asyncio.TimeoutError) as cause:
            failure = Unauthenticated(str(cause) or f"{login.source} gave no answer in {_LONGEST_REFRESH} s")
            if not self._failure:
                log.warning("cannot refresh the credentials, so the old ones stay in use: %s", failure)
            self._failure = failure
        else:
            old, self._failure = login.credential, None
            if fresh != old:
                self._fallback, self._is_refused = None if self._is_refused else old, False
            # Connections are kept for as long as their TLS context is.
            login.credential = replace(fresh, tls=old.tls) if fresh.tls == old.tls else fresh
            login.refresh_at = fresh.refresh_time(began, old.expires)
        finally:
            self._pause = min(max(self._pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._running, self._paused_until = None, time.monotonic() + self._pause
