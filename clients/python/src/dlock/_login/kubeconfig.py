"""Which cluster, user and namespace a client gets. Only the selected entries of a kubeconfig have to be valid."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from .._errors import Invalid, Unavailable
from .._rules.names import check_namespace, is_namespace
from .entry import Entry, bad_kubeconfig, parse
from .proxy import is_loopback

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Found:
    url: URL
    cluster: Entry
    user: Entry
    user_name: str
    namespace: str
    is_own_cluster: bool = False


def find(namespace: str | None, file: str | None, context_name: str | None) -> Found:
    if namespace is not None:
        check_namespace(namespace)
    elif (namespace := os.environ.get("DLOCK_NAMESPACE")) and not is_namespace(namespace):
        raise Invalid(f"DLOCK_NAMESPACE is {namespace!r}: write up to 63 lower-case letters, digits and '-'")
    named = [it for it in (file or os.environ.get("KUBECONFIG", "")).split(os.pathsep) if it]
    if len(named) > 1 and any(it.startswith("~") for it in named):
        raise Invalid("kubectl would skip a file in KUBECONFIG that begins with ~: write its full path")
    # A kubeconfig that was asked for never gives way to the Pod's cluster, where the same name is another lock.
    is_asked_for = bool(named or context_name)
    may_use_pod = not is_asked_for and bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
    documents = _read(named or ["~/.kube/config"], needs_one=not may_use_pod)

    current = [it.text("current-context") for it in documents if it.text("current-context")]
    wanted = context_name or next(iter(current), "")
    context = _named(documents, "context", wanted) if wanted else Entry() if may_use_pod else None
    if context is None:
        raise bad_kubeconfig(f'the kubeconfig has no context "{wanted}"' if wanted else "there is no current context")
    if may_use_pod and not context.text("cluster"):
        return _own_cluster(namespace or context.text("namespace"))
    if not context_name and (last := _named(documents, "context", current[-1])):
        _check_agreement(documents, context, last, has_namespace=bool(namespace))

    cluster = _cluster_of(documents, context)
    url, user = _url(cluster), _named(documents, "user", context.text("user")) or Entry()
    # No secret crosses a network in the clear. With no scheme, the author may have meant HTTPS.
    stays_here = "://" in cluster.text("server") and not cluster.text("proxy-url") and is_loopback(url)
    namespace = check_namespace(namespace or context.text("namespace") or "default")
    return Found(
        url, cluster, user if url.scheme == "https" or stays_here else Entry(), context.text("user"), namespace
    )


def _read(files: list[str], *, needs_one: bool) -> list[Entry]:
    documents, missing = [], []
    for file in files:
        path = Path(os.path.expanduser(file)).absolute()
        try:
            documents += [Entry(it, path) for it in parse(path.read_bytes())]
        except (FileNotFoundError, NotADirectoryError):
            missing.append(file)
        except (OSError, ValueError) as error:
            raise bad_kubeconfig(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    if needs_one and missing == files:
        raise bad_kubeconfig(f"cannot read {files[0]}: there is no such file")
    return documents


def _named(documents: list[Entry], kind: str, name: str) -> Entry | None:
    """The first file to have the name wins."""
    return next((it.entry(kind) for of in documents for it in of.entries(f"{kind}s") if it.text("name") == name), None)


def _cluster_of(documents: list[Entry], context: Entry) -> Entry:
    return _named(documents, "cluster", context.text("cluster")) or Entry()


def _check_agreement(documents: list[Entry], first: Entry, last: Entry, *, has_namespace: bool) -> None:
    """Version 0.1 obeyed the last file's `current-context`. Switching in silence would give a rollout two holders."""
    cause = "the first and the last `current-context` in the kubeconfig's files name"
    ours, theirs = (_cluster_of(documents, it).text("server") for it in (first, last))
    if ours != theirs and ours and theirs:
        clusters = f"the clusters {first.text('cluster')} and {last.text('cluster')}"
        raise Invalid(f"{cause} {clusters}, and dlock 0.1 took the last: pass `context`, or keep only one")
    ours, theirs = (it.text("namespace") or "default" for it in (first, last))
    if ours != theirs and not has_namespace:
        raise Invalid(f"{cause} the namespaces {ours} and {theirs}, and dlock 0.1 took the last: set DLOCK_NAMESPACE")


def _own_cluster(namespace: str) -> Found:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT") or 443
    try:
        own = (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError as error:
        raise Unavailable(f"found no cluster ({error}): set automountServiceAccountToken: true on this Pod") from None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Entry({"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")})
    user = Entry({"tokenFile": str(_SERVICE_ACCOUNT / "token")})
    return Found(_url(cluster), cluster, user, "", check_namespace(namespace or own), is_own_cluster=True)


def _url(cluster: Entry) -> URL:
    if not (server := re.split("[?#]", cluster.text("server"))[0]):
        raise bad_kubeconfig("the kubeconfig has no server for the context's cluster")
    with suppress(ValueError):
        url = URL((server if "://" in server else f"http://{server}").rstrip("/"))
        if url.scheme in ("http", "https") and url.host and url.port and " " not in server:
            return url.with_user(None)
    raise bad_kubeconfig("the cluster's `server` is not a URL like https://host:6443")
