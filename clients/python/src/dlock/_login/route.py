"""Connections to one server: directly or through a proxy, and with TLS."""

import asyncio
import base64
import os
import re
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from .._errors import Unavailable
from .proxy import Proxy

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]*-----END CERTIFICATE-----")


@dataclass
class Tls:
    """All in PEM. With no authorities, the system's are trusted."""

    authorities: bytes = b""
    is_insecure: bool = False
    chain: bytes = b""
    key: bytes = field(default=b"", repr=False)
    _context: ssl.SSLContext | None = field(default=None, compare=False)

    def context(self) -> ssl.SSLContext:
        # After gevent's patch, aiohttp would ignore an earlier one.
        if not isinstance(self._context, ssl.SSLContext):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._trust(context)
            self._identify(context)
            self._context = context
        return self._context

    def _trust(self, context: ssl.SSLContext) -> None:
        if self.is_insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif not self.authorities:
            context.load_default_certs()
        # As in Go, any listed certificate is a root, and a damaged one is skipped.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        for certificate in _CERTIFICATE.findall(self.authorities):
            with suppress(ssl.SSLError):
                context.load_verify_locations(cadata=certificate.decode())

    def _identify(self, context: ssl.SSLContext) -> None:
        if self.chain and not self.key:
            raise Unavailable("the client certificate cannot be used: the client key is missing")
        if self.chain:
            try:
                with _as_file(self.chain) as chain, _as_file(self.key) as key:
                    context.load_cert_chain(chain, key, password="")
            except OSError as error:
                is_foreign = getattr(error, "reason", "") in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
                cause = (
                    "the key does not belong to it"
                    if is_foreign
                    else "it or its key is damaged, encrypted or mislabelled"
                )
                raise Unavailable(f"the client certificate cannot be used: {cause}") from None


class Pool:
    """Make and use it on the background loop."""

    def __init__(self, proxy: Proxy | None) -> None:
        self._proxy = proxy
        connector: aiohttp.TCPConnector
        if proxy and proxy.is_socks:
            from aiohttp_socks import ProxyConnector

            login: dict[str, Any] = {"username": proxy.user or None, "password": proxy.password or None}
            connector = ProxyConnector(host=proxy.host, port=proxy.port, rdns=True, limit=0, **login)
        else:
            connector = aiohttp.TCPConnector(limit=0, resolver=aiohttp.ThreadedResolver())
        self._session = aiohttp.ClientSession(connector=connector, response_class=_Response)

    async def request(
        self, method: str, url: URL, tls: Tls, headers: Mapping[str, str], **options: Any
    ) -> aiohttp.ClientResponse:
        proxy, headers = self._proxy, CIMultiDict(headers)
        if proxy and not proxy.is_socks:
            # The password stays out of the URL, which errors quote.
            login = {"Proxy-Authorization": basic(proxy.user, proxy.password)} if proxy.user else {}
            options |= {"proxy": URL.build(scheme=proxy.scheme, host=proxy.host, port=proxy.port)}
            options |= {"proxy_headers": login}
            headers.update(login if url.scheme == "http" else {})
        if url.scheme == "https" or (proxy and proxy.scheme == "https"):
            options["ssl"] = tls.context()
        return await self._session.request(method, url, headers=headers, **options)

    async def close(self) -> None:
        await self._session.close()


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: Any) -> aiohttp.ClientResponse:
        """aiohttp would repeat a DELETE whose answer was lost, and the 404 would then look like a lost lock."""
        try:
            return await super().start(connection)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as cause:
            raise aiohttp.ClientConnectionError(str(cause)) from cause


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def was_not_sent(error: Exception) -> bool:
    is_of_socks = "_socks" in type(error).__module__
    return is_of_socks or isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError)


def describe(error: BaseException) -> str:
    """Why a request got no answer."""
    if isinstance(error, asyncio.TimeoutError):
        return "no answer in time"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return "proxy authorization required" if error.status == 407 else f"the proxy answered {error.status}"
    if isinstance(error, ssl.SSLCertVerificationError) and hasattr(error, "verify_message"):
        return f"invalid peer certificate: {error.verify_message}"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return describe(error.__cause__) if isinstance(error.__cause__, OSError) else str(error) or type(error).__name__


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` takes a key only from a file. On Linux that is in memory, so a read-only file system will do."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("dlock"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "pem"), "wb") as file:
                file.write(content)
            yield file.name
