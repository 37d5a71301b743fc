"""Connections to the API server, and the credentials on them. All of it runs on the background loop."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from ._clock import now
from ._errors import Unavailable
from ._failures import Refusal
from ._login import Login
from ._rules.claim import Json
from ._rules.durations import LONG_AGO, SECOND, Time

log = logging.getLogger("dlock")

_MOST_SLACK = 12 * SECOND
# New connections are costly, above all to a server that is slow because it is busy.
_POOL_LIFE = 5 * SECOND
# Longer than any request or watch.
_POOL_AFTERLIFE_SECONDS = 90
_REFRESH_INTERVAL = 30 * SECOND
_LOGIN_INTERVAL = SECOND


class Link:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.has_met_server = False
        # What to add to a time-out that was chosen for a fast link: a new connection's three round trips.
        self.slack: Time = 0
        self._pool: aiohttp.ClientSession | None = None
        self._pool_made_at = LONG_AGO
        self._retired: dict[aiohttp.ClientSession, asyncio.Task[None]] = {}
        self._logging_in: asyncio.Task[None] | None = None
        self._logged_in_at = LONG_AGO
        self._refreshed_at = now()

    @asynccontextmanager
    async def open(
        self, method: str, path: str, query: dict[str, str], body: Json | None, timeout: Time
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Raises Refusal for any answer but success. Only a 401 is repeated, once, with new credentials."""
        if now() >= self._refreshed_at + _REFRESH_INTERVAL:
            self._refreshed_at = now()
            asyncio.get_running_loop().run_in_executor(None, self.login.refresh)
        deadline, used = now() + timeout + self.slack, self.login
        response = await self._send(method, path, query, body, deadline)
        if response.status == 401 and (self.login is not used or now() >= self._logged_in_at + _LOGIN_INTERVAL):
            response.release()
            if self.login is used:
                self._logging_in = self._logging_in or asyncio.create_task(self._log_in_again())
                await asyncio.wait_for(asyncio.shield(self._logging_in), (deadline - now()) / SECOND)
            response = await self._send(method, path, query, body, deadline)
        async with response:
            if response.status >= 300:
                raise Refusal(response.status, await response.read(), response.headers.get("Retry-After", ""))
            yield response

    def suspect_pool(self) -> None:
        """One connection has gone silent. Idle ones may lead to the same frozen server."""
        if self._pool and now() >= self._pool_made_at + _POOL_LIFE:
            self._retired[self._pool] = asyncio.create_task(self._close_later(self._pool))
            self._pool = None

    async def close(self) -> None:
        """The next request, if there is one, opens new connections."""
        pools = [*self._retired, *filter(None, [self._pool])]
        for timer in self._retired.values():
            timer.cancel()
        self._pool, self._retired = None, {}
        for pool in pools:
            await pool.close()

    async def _send(
        self, method: str, path: str, query: dict[str, str], body: Json | None, deadline: Time
    ) -> aiohttp.ClientResponse:
        if self._pool is None:
            connector = aiohttp.TCPConnector(limit=0)
            self._pool = aiohttp.ClientSession(connector=connector, middlewares=[_no_hidden_retry])
            self._pool_made_at = now()
        login, sent = self.login, now()
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        silence = asyncio.get_running_loop().call_later(1 + self.slack / SECOND, self.suspect_pool)
        try:
            response = await self._pool.request(
                method,
                login.server + path,
                params=query,
                json=body,
                headers=login.headers | {"Content-Type": media, "User-Agent": "dlock-python"},
                timeout=aiohttp.ClientTimeout(total=max(deadline - sent, 1) / SECOND, ceil_threshold=float("inf")),
                allow_redirects=False,
                ssl=login.tls,
                server_hostname=login.server_name,
                proxy=login.proxy,
            )
        finally:
            silence.cancel()
        self.has_met_server, self.slack = True, min((now() - sent) * 3, _MOST_SLACK)
        return response

    async def _close_later(self, pool: aiohttp.ClientSession) -> None:
        await asyncio.sleep(_POOL_AFTERLIFE_SECONDS)
        del self._retired[pool]
        await pool.close()

    async def _log_in_again(self) -> None:
        """In a thread, since a login plugin may take seconds."""
        try:
            login = await asyncio.to_thread(Login, self.login.source)
            # The kubeconfig's current context may have changed, and the claims are not in that cluster.
            if login.server == self.login.server:
                self.login = login
        except Unavailable as cause:
            log.warning("cannot renew the credentials: %s", cause)
        finally:
            self._logging_in, self._logged_in_at = None, now()


async def _no_hidden_retry(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would repeat a DELETE whose answer was lost, and the 404 would then look like a lost lock."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as cause:
        raise aiohttp.ClientConnectionError(str(cause)) from cause
