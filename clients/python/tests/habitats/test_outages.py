import time

import pytest
from cluster import PATIENCE, Relay, claims, eventually, phases, revoke, write

import dlock


@pytest.fixture
def relay(settings):
    cluster = settings["clusters"][0]["cluster"]
    relay = Relay(int(cluster["server"].rpartition(":")[2]))
    cluster["server"] = f"https://127.0.0.1:{relay.port}"
    yield relay
    relay.close()


@pytest.fixture
def client(relay, settings, tmp_path):
    with dlock.Client(kubeconfig=write(tmp_path / "config", settings)) as client:
        yield client


@pytest.mark.parametrize("is_revoked", [True, False])
def test_leaving_a_lost_hold_does_not_wait_for_a_silent_cluster(client, relay, name, is_revoked):
    with pytest.raises(dlock.LockLost), client.lock(name, ttl=600 if is_revoked else 2) as hold:
        if is_revoked:
            revoke(hold)
            hold.wait_lost(PATIENCE)
        relay.is_cut = True
        hold.wait_lost(PATIENCE)
        began = time.monotonic()
    assert time.monotonic() - began < (1.5 if is_revoked else 0.45)
    relay.is_cut = False
    eventually(lambda: phases(name) == ([] if is_revoked else ["Expired"]))


def test_a_release_that_fails_after_the_work_is_logged(client, relay, name, caplog):
    with client.lock(name):
        relay.is_cut = True
    relay.is_cut = False
    assert "after the work: cannot reach" in caplog.text
    eventually(lambda: claims(name) == [])
