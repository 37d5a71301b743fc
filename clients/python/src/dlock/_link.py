"""Connections to the API server, and the credentials on them. All of it runs on the background loop."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
from yarl import URL

from ._clock import now
from ._failures import Refusal
from ._login import Login
from ._login.refresh import Refresher
from ._login.route import Pool
from ._login.sources import Credential
from ._rules.claim import Json
from ._rules.durations import LONG_AGO, SECOND, Time

_MOST_SLACK = 12 * SECOND
# New connections are costly, above all to a server that is slow because it is busy.
_POOL_LIFE = 5 * SECOND
# Longer than any request or watch.
_POOL_AFTERLIFE_SECONDS = 90
_HEAD_START_SECONDS = 0.3


class Link:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.has_met_server = False
        # What to add to a time-out that was chosen for a fast link: a new connection's three round trips.
        self.slack: Time = 0
        self._refresher = Refresher(login)
        self._pool: Pool | None = None
        self._pool_made_at = LONG_AGO
        self._idle_timer: asyncio.TimerHandle | None = None
        self._retired: dict[Pool, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def open(
        self, method: str, path: str, query: dict[str, str], body: Json | None, timeout: Time
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Raises Refusal for any answer but success. Only a 401 is repeated, and only with other credentials."""
        deadline, url = now() + timeout + self.slack, URL(f"{self.login.url}{path}").with_query(query)
        if self.login.is_own_cluster and self.login.proxy and not self.has_met_server:
            await self._try_without_proxy()
        for tries_left in (2, 1, 0):
            credential = self._refresher.current()
            async with await self._send(method, url, body, credential, deadline) as response:
                if response.status != 401:
                    self._refresher.note_accepted(credential)
                if response.status < 300:
                    yield response
                    return
                refusal = Refusal(response.status, await response.read(), response.headers.get("Retry-After", ""))
            seconds = (deadline - now()) / SECOND
            if refusal.code != 401 or not tries_left or not await self._refresher.replace(credential, seconds):
                raise refusal

    def suspect_pool(self) -> None:
        """One connection has gone silent. Idle ones may lead to the same frozen server."""
        if now() >= self._pool_made_at + _POOL_LIFE:
            self._retire_pool()

    async def close(self) -> None:
        """The next request, if there is one, opens new connections."""
        self._retire_pool()
        retired, self._retired = self._retired, {}
        for timer in retired.values():
            timer.cancel()
        for pool in retired:
            await pool.close()

    async def _send(
        self, method: str, url: URL, body: Json | None, credential: Credential, deadline: Time
    ) -> aiohttp.ClientResponse:
        if self._pool is None:
            self._pool, self._pool_made_at = Pool(self.login.proxy), now()
        headers, sent = self.login.impersonation.copy(), now()
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers["User-Agent"] = "dlock-python"
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        loop = asyncio.get_running_loop()
        if self._idle_timer:
            self._idle_timer.cancel()
        # A client that is dropped and never closed must not keep its pool.
        self._idle_timer = loop.call_later(_POOL_AFTERLIFE_SECONDS, self._retire_pool)
        silence = loop.call_later(1 + self.slack / SECOND, self.suspect_pool)
        try:
            response = await self._pool.request(
                method,
                url,
                credential.tls,
                headers,
                json=body,
                timeout=aiohttp.ClientTimeout(total=max(deadline - sent, 1) / SECOND, ceil_threshold=math.inf),
                allow_redirects=False,
                server_hostname=self.login.server_name,
            )
        finally:
            silence.cancel()
        self.has_met_server, self.slack = True, min((now() - sent) * 3, _MOST_SLACK)
        return response

    async def _try_without_proxy(self) -> None:
        """Many Pods are given a proxy that cannot reach their own cluster."""
        with suppress(OSError, asyncio.TimeoutError):
            connecting = asyncio.open_connection(self.login.url.host, self.login.url.port)
            (await asyncio.wait_for(connecting, _HEAD_START_SECONDS))[1].close()
            if self.login.proxy:
                self.login.proxy = None
                self._retire_pool()

    def _retire_pool(self) -> None:
        if self._pool:
            self._retired[self._pool] = asyncio.create_task(self._close_later(self._pool))
            self._pool = None

    async def _close_later(self, pool: Pool) -> None:
        await asyncio.sleep(_POOL_AFTERLIFE_SECONDS)
        del self._retired[pool]
        await pool.close()
