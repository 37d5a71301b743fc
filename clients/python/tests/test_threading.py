import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import PATIENCE, claims, is_free, revoke

import dlock


def in_another_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


@pytest.mark.parametrize("kind", [dlock.Lock, dlock.RLock])
def test_two_objects_of_one_name_exclude_each_other(kind, name):
    lock, other = kind(name), kind(name)
    with lock as acquired:
        assert acquired is True and lock.locked() and lock.hold.valid
        assert other.acquire(blocking=False) is False and other.acquire(timeout=0.2) is False
        assert in_another_thread(lock.acquire, False) is False
    assert not lock.locked() and other.acquire(False) is True
    other.release()
    with pytest.raises(RuntimeError):
        other.release()
    with pytest.raises(ValueError):
        lock.acquire(False, 1)


def test_a_try_for_the_enclosing_lock_raises_unless_it_enters(client, name, monkeypatch):
    with client.lock(name) as outer:
        monkeypatch.setenv("DLOCK_CLAIM", outer.claim)
        with pytest.raises(dlock.LockBusy, match="Deadlock"):
            dlock.Lock(name, client=client).acquire(timeout=PATIENCE)
        with (lock := dlock.Lock(name, client=client, reenter_enclosing=True)):
            assert lock.hold.token == outer.token


def test_any_thread_may_release_a_lock_and_none_enters_it_twice(client, name):
    lock = dlock.Lock(name, client=client)
    lock.acquire()
    assert lock.acquire(timeout=0.1) is False
    in_another_thread(lock.release)
    assert is_free(client, name)


def test_only_its_owner_enters_and_releases_an_rlock(client, name):
    lock = dlock.RLock(name, client=client)

    @lock
    def inner():
        return dlock.current_hold().token

    with lock:
        assert inner() == lock.hold.token and len(claims(name)) == 1
        with pytest.raises(RuntimeError):
            in_another_thread(lock.release)
        assert not is_free(client, name)
    assert is_free(client, name)


def test_a_lost_lock_is_not_entered_again_and_can_be_used_after_its_release(client, name):
    lock = dlock.RLock(name, client=client)
    lock.acquire()
    revoke(lock.hold)
    lock.hold.wait_lost(PATIENCE)
    for step in [lock.acquire, lock.release]:
        with pytest.raises(dlock.LockLost):
            step()
    assert lock.acquire(timeout=PATIENCE)
    lock.release()


def test_an_rlock_serves_a_condition_and_can_be_sent_to_another_process(name):
    lock = dlock.RLock(name)
    assert lock.acquire(timeout=threading.TIMEOUT_MAX)
    condition = threading.Condition(lock)
    with condition:
        token = lock.hold.token
        condition.wait(0.01)
        assert lock.hold.token > token and not pickle.loads(pickle.dumps(lock)).locked()
    lock.release()
    assert claims(name) == []
