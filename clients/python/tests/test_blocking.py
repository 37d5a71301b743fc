import queue
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from cluster import PATIENCE, claims, eventually, is_free, phases, revoke, start_program

import dlock


def test_a_block_holds_the_lock_and_an_exception_releases_it(client, name):
    with pytest.raises(KeyError), client.lock(name) as hold:
        assert hold.valid and not is_free(client, name)
        raise KeyError
    assert not hold.valid and is_free(client, name)
    hold.release()


def test_leaving_a_lost_hold_raises_unless_that_would_hide_an_exception(client, name):
    losses = queue.Queue()
    with pytest.raises(dlock.LockLost, match="maintenance"), client.lock(name) as hold:
        hold.on_loss(losses.put)
        assert hold.wait_lost(0.01) is None
        revoke(hold)
        assert hold.wait_lost(PATIENCE).reason == losses.get(timeout=PATIENCE).reason == "Revoked"
    with pytest.raises(KeyError), client.lock(name) as hold:
        revoke(hold)
        assert hold.wait_lost(PATIENCE)
        raise KeyError
    eventually(lambda: claims(name) == [])


def test_only_a_block_that_succeeds_records_its_key(client, name):
    request = client.lock(name, once="v7", holder="ann")
    with pytest.raises(KeyError), request:
        raise KeyError
    with request as hold:
        hold.release()
    with request:
        pass
    with pytest.raises(dlock.AlreadyDone) as refusal, request:
        pass
    assert refusal.value.holder == "ann" and refusal.value.at.tzinfo


def test_threads_can_share_one_request_and_one_decorated_function(client, name):
    request, events = client.lock(name), []

    @request
    def decorated():
        events.extend([dlock.current_hold().token] * 2)

    def in_block():
        with request as hold:
            events.append(hold.token)
            assert not is_free(client, name)
            events.append(hold.token)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda work: work(), [decorated, in_block] * 4))
    assert events == sorted(events) and len(set(events)) == 8 and claims(name) == []
    with pytest.raises(RuntimeError):
        dlock.current_hold()


def test_a_function_that_would_run_unlocked_is_not_decorated(client, name):
    async def coroutine():
        pass

    def generator():
        yield

    for function in [coroutine, generator]:
        with pytest.raises(TypeError, match="without the lock"):
            client.lock(name)(function)


def test_closing_ends_waits_and_keeps_the_claims_of_holds(client, name):
    with ThreadPoolExecutor() as pool, dlock.Client() as closing:
        hold = closing.lock(name).acquire()
        waiter = pool.submit(closing.lock(name).acquire)
        eventually(lambda: phases(name) == ["Held", "Waiting"])
    assert isinstance(waiter.exception(), dlock.Unavailable) and not hold.valid
    with pytest.raises(dlock.Unavailable, match="closed"):
        closing.lock(name).acquire()
    assert not is_free(client, name)
    with pytest.raises(dlock.LockLost):
        hold.release()
    eventually(lambda: claims(name) == [])


@pytest.mark.parametrize(
    "wait", ["request.acquire()", "threading.Thread(target=request.acquire, daemon=True).start(); sys.stdin.read()"]
)
def test_an_interrupted_program_leaves_no_claim(client, name, wait):
    with client.lock(name):
        source = f"""
            import signal, sys, threading, dlock
            signal.signal(signal.SIGINT, signal.default_int_handler)
            request = dlock.Client().lock(sys.argv[1])
            {wait}
        """
        program = start_program(source, name)
        eventually(lambda: phases(name) == ["Held", "Waiting"])
        program.send_signal(signal.SIGINT)
        assert program.wait(PATIENCE) == -signal.SIGINT
        eventually(lambda: phases(name) == ["Held"])


def test_generators_that_share_a_request_each_end_their_own_hold(client, name):
    request = client.lock(name, shared=True)

    def rows():
        with request as hold:
            yield hold

    first, second = rows(), rows()
    finished, running = next(first), next(second)
    with ExitStack() as stack:
        stacked = stack.enter_context(request)
        next(first, None)
    assert (finished.valid, running.valid, stacked.valid) == (False, True, False)
    second.close()
    assert claims(name) == []


def test_a_body_that_another_decorator_hides_records_no_key(client, name):
    @client.lock(name, once="v7")
    @contextmanager
    def migration():
        yield

    with pytest.raises(TypeError, match="without the lock"):
        migration()
    client.lock(name, once="v7").acquire().release()


def test_nothing_passes_for_a_hold_that_is_none(client, name):
    with pytest.raises(TypeError, match="acquire"):
        bool(client.try_lock(name))
    with pytest.raises(dlock.Invalid, match="does not wait"):
        client.try_lock(name, timeout=3)
    with client.lock(name) as hold:
        pass
    with pytest.raises(dlock.LockLost), hold:
        pytest.fail("the block ran without the lock")
