"""The way to the cluster, as the official Kubernetes client finds it."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path

from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from ._errors import Unavailable

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Source:
    kubeconfig: str | None
    context: str | None


class Login:
    """Making one reads files, and may run a login plugin. It makes no request to the cluster."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._settings = settings = Configuration()
        try:
            self.namespace = _load(source, settings)
            self.tls = _tls(settings)
        except Exception as cause:  # noqa: BLE001 - the loader raises whatever a bad file leads it into
            # Other errors may quote a line of the kubeconfig, and with it a secret.
            said = cause if isinstance(cause, config.ConfigException | OSError) else type(cause).__name__
            advice = "check KUBECONFIG and the context, or run in a Pod with a ServiceAccount"
            raise Unavailable(f"found no cluster: {advice} ({said})") from None
        self.server: str = settings.host
        self.server_name: str | None = settings.tls_server_name if self.server.startswith("https:") else None
        self.proxy = None if should_bypass_proxies(self.server, settings.no_proxy or "") else settings.proxy

    @property
    def headers(self) -> dict[str, str]:
        token = self._settings.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}

    def refresh(self) -> None:
        """Replaces a token that is about to expire. It may block."""
        self._settings.get_api_key_with_prefix("BearerToken")


def _load(source: Source, settings: Configuration) -> str:
    """Gives the namespace. As for kubectl, a kubeconfig comes before the Pod's ServiceAccount."""
    files = source.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    has_file = any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep))
    if not (has_file or source.kubeconfig or source.context) and "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(settings)
        return _POD_NAMESPACE.read_text().strip()
    merged = KubeConfigMerger(files)
    if merged.config is None:
        raise FileNotFoundError(f"there is no {files}")
    loader = KubeConfigLoader(
        merged.config, source.context, config_base_path=None, config_persister=merged.save_changes
    )
    loader.load_and_set(settings)
    return str(loader.current_context["context"].get("namespace") or "default")


def _tls(settings: Configuration) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    elif settings.host.startswith("https:"):
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return tls
