import json
import os
import socket

import pytest
from cluster import kubectl

import dlock


@pytest.fixture
def settings():
    return json.loads(kubectl("config", "view", "--raw", "-o", "json"))


def write(file, content):
    file.write_text(json.dumps(content))
    return file


def test_the_files_of_kubeconfig_are_merged(settings, tmp_path, monkeypatch, name):
    users = write(tmp_path / "users", {"users": settings.pop("users")})
    files = [tmp_path / "absent", write(tmp_path / "rest", settings), users]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    with dlock.Client() as client, client.lock(name) as hold:
        assert hold.valid and client.namespace == settings["contexts"][0]["context"]["namespace"]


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
