"""Credentials that change while a client runs."""

import os
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from cluster import eventually, write

import dlock


@pytest.fixture
def token(settings):
    return settings["users"][0]["user"]["token"]


@pytest.fixture
def log_in(settings, token, tmp_path):
    def client_of(user):
        settings["users"][0]["user"] = user
        return dlock.Client(kubeconfig=write(tmp_path / "config", settings))

    return client_of


def expiring(status):
    expiry = datetime.now(timezone.utc) + timedelta(seconds=2)
    return {"status": status | {"expirationTimestamp": expiry.isoformat()}}


def test_a_token_file_is_read_again_after_a_401_and_a_bad_one_costs_no_hold(log_in, token, tmp_path, name, monkeypatch):
    monkeypatch.setattr("dlock._login.sources._FILE_LIFE", 0.2)
    (tmp_path / "token").write_text("stale")
    with log_in({"tokenFile": "token"}) as client:
        (tmp_path / "token").write_text(token)
        with client.lock(name, ttl=3) as hold:
            for content in ["refused", ""]:
                (tmp_path / "token").write_text(content)
                assert hold.wait_lost(3.5) is None


def test_a_plugin_runs_before_the_expiry_and_no_renewal_waits_for_it(log_in, token, tmp_path, name):
    write(tmp_path / "credential", expiring({"token": token}))
    os.mkfifo(tmp_path / "gate")
    script = 'cd "$0"; if [ -e ran ]; then touch again; cat gate; fi; touch ran; cat credential'
    with log_in({"exec": {"command": "sh", "args": ["-c", script, str(tmp_path)]}}) as client:
        with client.lock(name, ttl=3) as hold:
            eventually((tmp_path / "again").exists)
            assert hold.wait_lost(4) is None
        write(tmp_path / "credential", {"status": {"token": token}})
        (tmp_path / "gate").write_text("")


@pytest.mark.parametrize("has_plugin", [True, False])
def test_a_new_certificate_is_used(log_in, tmp_path, monkeypatch, has_plugin):
    monkeypatch.setattr("dlock._login.sources._FILE_LIFE", 0.2)
    issuer = Path(os.environ["DLOCK_TEST_KUBECONFIG"]).with_name("pki")

    def issue(user):
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
        signing = ["-CA", issuer / "clients.crt", "-CAkey", issuer / "clients.key"]
        request = ["openssl", "req", *key.split(), "-subj", f"/CN={user}", *signing, "-out", "chain"]
        subprocess.run(request, cwd=tmp_path, check=True, capture_output=True)
        chain, key = (tmp_path / "chain").read_text(), (tmp_path / "key").read_text()
        write(tmp_path / "credential", expiring({"clientCertificateData": chain, "clientKeyData": key}))

    def is_taken_for(user):
        with pytest.raises(dlock.Forbidden) as refusal:
            client.inspect("db")
        return f'User "{user}"' in str(refusal.value)

    issue("ann")
    plugin = {"exec": {"command": "cat", "args": [str(tmp_path / "credential")]}}
    with log_in(plugin if has_plugin else {"client-certificate": "chain", "client-key": "key"}) as client:
        assert is_taken_for("ann")
        issue("ben")
        eventually(lambda: is_taken_for("ben"))
