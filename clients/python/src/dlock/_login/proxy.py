"""Which proxy a request takes, by Go's rules. Python's own know no networks in `NO_PROXY`, and proxy loopback."""

import importlib.util
import os
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from yarl import URL

from .._errors import Unavailable

_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    # The setting that names it.
    origin: str
    user: str = field(repr=False)
    password: str = field(repr=False)

    @staticmethod
    def choose(target: URL, proxy_url: str = "") -> "Proxy | None":
        if proxy_url:
            return _parse(proxy_url, "proxy-url")
        exceptions = (os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")).lower().split(",")
        if is_loopback(target) or any(_covers(it.strip(), target) for it in exceptions):
            return None
        names = [f"{target.scheme.upper()}_PROXY", f"{target.scheme}_proxy"]
        return next((_parse(os.environ[name], name) for name in names if os.environ.get(name)), None)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    def __str__(self) -> str:
        return f" by way of the proxy {self.host}:{self.port} that {self.origin} names"


def is_loopback(target: URL) -> bool:
    address = _address(target.host or "")
    return address.is_loopback if address else target.host == "localhost"


def _parse(text: str, origin: str) -> Proxy:
    scheme, rest = text.strip().split("://", 1) if "://" in text else ("http", text.strip())
    # People do not escape a password, and no part of one may be taken for the host.
    login, _, place = rest.rpartition("@")
    user, _, password = login.partition(":")
    with suppress(ValueError):
        url = URL(f"{scheme.lower()}://{place}")
        if url.scheme in _USUAL_PORTS and url.host:
            port = url.port or _USUAL_PORTS[url.scheme]
            proxy = Proxy(url.scheme, url.host, port, origin, unquote(user), unquote(password))
            if proxy.is_socks and not importlib.util.find_spec("aiohttp_socks"):
                raise Unavailable(f"{origin} names a SOCKS proxy: install dlock-client with the extra [socks]")
            return proxy
    raise Unavailable(f"{origin} is not an http://, https:// or socks5:// URL")


def _covers(exception: str, target: URL) -> bool:
    host, address = target.raw_host or "", _address(target.host or "")
    with suppress(ValueError):
        network = ip_network(exception, strict=False)
        return address is not None and address in network
    name, port = exception.rsplit(":", 1) if ":" in exception.rpartition("]")[2] else (exception, "")
    if exception == "*" or not name or port not in ("", str(target.port)):
        return exception == "*"
    if address:
        return address == _address(name.strip("[]"))
    return host == name or host.endswith("." + name.removeprefix("*.").removeprefix("."))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return getattr(address := ip_address(host), "ipv4_mapped", None) or address
    return None
