"""Finding a cluster and logging in to it, as kubectl does. dlock's docs/logins.md has the rules."""

import time
from urllib.parse import quote

from multidict import CIMultiDict

from .._errors import Unavailable
from .._waits import run
from . import kubeconfig
from .entry import Entry
from .proxy import Proxy
from .sources import Source


class Login:
    """Making one reads files, and may run a login plugin. It makes no request to the cluster."""

    def __init__(self, namespace: str | None, file: str | None, context: str | None) -> None:
        found = kubeconfig.find(namespace, file, context)
        self.namespace, self.url, self.is_own_cluster = found.namespace, found.url, found.is_own_cluster
        self.server_name = (found.url.scheme == "https" and found.cluster.text("tls-server-name")) or None
        self.proxy = Proxy.choose(found.url, found.cluster.text("proxy-url"))
        if self.proxy and self.proxy.is_socks and self.server_name:
            raise Unavailable("this client lacks tls-server-name through a SOCKS proxy: use an HTTP proxy")
        self.impersonation = _impersonation(found.user)
        self.source = Source(found)
        began = time.time()
        # Files need no thread, which a server that is about to fork is better off without.
        self.credential = run(self.source.fetch) if self.source.helper else self.source.stored(is_first=True)
        self.refresh_at = self.credential.refresh_time(began)

    @property
    def server(self) -> str:
        """For messages."""
        return f"{self.url}{self.proxy or ''}"


def _impersonation(user: Entry) -> CIMultiDict[str]:
    headers = [("Impersonate-User", user.text("as")), ("Impersonate-Uid", user.text("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.texts("as-groups")]
    extra = user.entry("as-user-extra")
    headers += [(f"Impersonate-Extra-{quote(key, safe='')}", it) for key in extra.fields for it in extra.texts(key)]
    return CIMultiDict(header for header in headers if header[1])
