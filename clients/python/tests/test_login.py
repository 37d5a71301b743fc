import base64
import os
import socket

import pytest
from cluster import kubectl, write
from yarl import URL

import dlock
from dlock._login.proxy import Proxy


def test_the_files_of_kubeconfig_are_merged(settings, tmp_path, monkeypatch, name):
    users = write(tmp_path / "users", {"users": settings.pop("users")})
    files = [tmp_path / "absent", write(tmp_path / "rest", settings), users]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    with dlock.Client() as client, client.lock(name) as hold:
        assert hold.valid and client.namespace == settings["contexts"][0]["context"]["namespace"]


def test_the_namespace_is_the_argument_then_the_variable_then_the_contexts(settings, monkeypatch):
    monkeypatch.setenv("DLOCK_NAMESPACE", "ops")
    assert (dlock.Client("web").namespace, dlock.AsyncClient().namespace) == ("web", "ops")
    monkeypatch.setenv("DLOCK_NAMESPACE", "")
    assert dlock.Client().namespace == settings["contexts"][0]["context"]["namespace"]


def test_a_choice_that_the_last_release_made_otherwise_must_be_settled(tmp_path, monkeypatch):
    places = {"shop": ("a", "shop"), "twin": ("a", "shop"), "ops": ("a", "ops"), "far": ("b", "shop")}
    contexts = [{"name": name, "context": {"cluster": it[0], "namespace": it[1]}} for name, it in places.items()]
    clusters = [{"name": name, "cluster": {"server": f"https://{name}.test"}} for name in "ab"]
    first = write(tmp_path / "first", {"current-context": "shop", "contexts": contexts, "clusters": clusters})

    def client(last, **options):
        write(tmp_path / "last", {"current-context": last})
        return dlock.Client(kubeconfig=f"{first}{os.pathsep}{tmp_path / 'last'}", **options)

    assert client("twin").namespace == client("far", context="shop").namespace == "shop"
    with pytest.raises(dlock.Invalid, match="shop and ops.*DLOCK_NAMESPACE"):
        client("ops")
    monkeypatch.setenv("DLOCK_NAMESPACE", "ops")
    assert client("ops").namespace == "ops"
    with pytest.raises(dlock.Invalid, match="clusters a and b"):
        client("far")


@pytest.mark.parametrize(
    ("host", "exceptions", "is_direct"),
    [
        ("API.example.com", " EXAMPLE.com ,", True),
        ("api.example.com", "*.example.com:443", True),
        ("api.example.com:6443", "example.com:443", False),
        ("example.com", ".example.com,,:443,https://example.com", False),
        ("myexample.com", "example.com", False),
        ("10.1.2.3", "10.9.9.9/8", True),
        ("10.1.2.3", "2.3,10.1.*,11.0.0.0/8", False),
        ("[fd00::1]:6443", "fd00:0::1", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]:6443", "[fd00::1]:443,10.0.0.0/8", False),
        ("[::1]", "", True),
        ("127.9.9.9", "", True),
        ("localhost", "", True),
    ],
)
def test_a_proxy_needs_no_scheme_and_is_passed_by_as_in_go(monkeypatch, host, exceptions, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "me:secret@proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", exceptions or ",")
    proxy = Proxy.choose(URL(f"https://{host}"))
    assert str(proxy or "") == ("" if is_direct else " by way of the proxy proxy.test:3128 that HTTPS_PROXY names")


def test_a_pod_reaches_its_own_cluster_past_a_proxy_that_cannot(settings, tmp_path, monkeypatch, name):
    cluster, url = settings["clusters"][0]["cluster"], URL(settings["clusters"][0]["cluster"]["server"])
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    (tmp_path / "token").write_text(settings["users"][0]["user"]["token"])
    (tmp_path / "namespace").write_text(settings["contexts"][0]["context"]["namespace"])
    monkeypatch.setattr("dlock._login.kubeconfig._SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr("dlock._login.proxy.is_loopback", lambda _: False)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        pod = {"KUBERNETES_SERVICE_HOST": url.host, "KUBERNETES_SERVICE_PORT": url.port, "HOME": tmp_path}
        proxy = {"HTTPS_PROXY": f"127.0.0.1:{unused.getsockname()[1]}", "NO_PROXY": ","}
        for variable, value in (pod | proxy | {"KUBECONFIG": ""}).items():
            monkeypatch.setenv(variable, str(value))
        with dlock.Client() as client, client.lock(name) as hold:
            assert hold.valid


def test_a_login_plugin_runs_again_when_its_token_is_refused(settings, tmp_path, name):
    kubectl("create", "serviceaccount", name)
    kubectl("create", "role", name, "--verb=*", "--resource=lockclaims")
    namespace = settings["contexts"][0]["context"]["namespace"]
    kubectl("create", "rolebinding", name, f"--role={name}", f"--serviceaccount={namespace}:{name}")
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    credential = version | {"kind": "ExecCredential", "status": {"token": "stale"}}
    plugin = version | {"command": "cat", "args": [str(write(tmp_path / "credential", credential))]}
    settings["users"][0]["user"] = {"exec": plugin}
    kubeconfig = write(tmp_path / "kubeconfig", settings)

    with dlock.Client(kubeconfig=kubeconfig) as client:
        write(tmp_path / "credential", credential | {"status": {"token": kubectl("create", "token", name).strip()}})
        client.lock(name).acquire().release()
    write(tmp_path / "credential", credential)
    with dlock.Client(kubeconfig=kubeconfig) as client, pytest.raises(dlock.Unauthenticated) as refusal:
        client.lock(name).acquire()
    assert "stale" not in str(refusal.value)


@pytest.mark.parametrize("content", [None, "", "users: [token: 'the-secret", "[]", "clusters: []"])
def test_a_bad_kubeconfig_is_named_without_its_secrets(tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    with pytest.raises(dlock.Unavailable, match="KUBECONFIG") as refusal:
        dlock.Client(kubeconfig=tmp_path / "config")
    assert "the-secret" not in str(refusal.value)


def test_an_address_where_nothing_listens_is_named(settings, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = settings["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{unused.getsockname()[1]}"
        client = dlock.Client(kubeconfig=write(tmp_path / "config", settings))
        with client, pytest.raises(dlock.Unavailable, match=f"cannot reach {server}"):
            client.lock("db").acquire()
