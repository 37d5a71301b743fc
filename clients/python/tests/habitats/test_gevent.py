import textwrap

import pytest
from cluster import claims, finishes, write

PATCH = "from gevent import monkey; monkey.patch_all()"
MAKE = "import dlock; client = dlock.Client(); lock = dlock.Lock(name + '-object', client=client)"
USE = "client.lock(name).acquire().release(); lock.acquire(); lock.release()"
OPENINGS = {
    "patched first": [PATCH, MAKE],
    "patched after the import": ["import dlock", PATCH, MAKE],
    "patched after a use": [MAKE, USE, PATCH],
    "not patched": [MAKE],
}
every_opening = pytest.mark.parametrize("opening", OPENINGS)


def runs(opening, body, name):
    # gevent warns of any patch that follows an import of `ssl`.
    start = "import sys, time, warnings; warnings.filterwarnings('ignore', 'Monkey-patching ssl'); name = sys.argv[1]"
    main = "import gevent, gevent.event\ndef main():\n" + textwrap.indent(textwrap.dedent(body), " ")
    finishes("\n".join([start, *OPENINGS[opening], main, "gevent.spawn(main).get(); print('finished')"]), name)


@every_opening
def test_a_wait_blocks_only_its_greenlet_and_can_be_ended(opening, name):
    body = """
        import asyncio
        def queue():
            return len(client.inspect(name).queue)
        hold = client.lock(name).acquire()
        waiters = [gevent.spawn(client.lock(name).acquire) for _ in range(2)]
        while queue() < 2:
            pass
        try:
            client.lock(name, timeout=1).acquire()
        except dlock.LockBusy as busy:
            assert busy.reason == "TimedOut"
        else:
            raise AssertionError("it got a busy lock")
        with gevent.Timeout(0.2, False):
            client.lock(name).acquire()
        waiters[0].kill()
        assert queue() == 1
        hold.release()
        waiters[1].get().release()
        assert asyncio._get_running_loop() is None
    """
    runs(opening, body, name)
    assert claims(name) == []


@every_opening
def test_greenlets_take_turns_at_one_lock_object(opening, name):
    body = """
        tokens = []
        def work():
            with lock:
                tokens.append(lock.hold.token)
                assert not gevent.spawn(lock.acquire, timeout=0.01).get()
                tokens.append(lock.hold.token)
        gevent.joinall([gevent.spawn(work) for _ in range(5)], raise_error=True)
        assert tokens == sorted(tokens) and len(set(tokens)) == 5
    """
    runs(opening, body, name)


@pytest.mark.parametrize("opening", ["patched first", "patched after a use"])
def test_a_hold_outlasts_a_call_that_blocks_every_greenlet(opening, name):
    body = """
        with client.lock(name, ttl=4) as hold:
            monkey.get_original("time", "sleep")(5)
            assert hold.valid
    """
    runs(opening, body, name)


def test_a_loss_reaches_a_callback_in_a_greenlet_of_the_holders_thread(name):
    body = """
        import logging
        from cluster import revoke
        logging.disable()
        hub = gevent.event.AsyncResult()
        hold = client.lock(name).acquire()
        hold.on_loss(lambda loss: hub.set(gevent.get_hub()))
        revoke(hold)
        assert hub.get() is gevent.get_hub()
    """
    runs("patched first", body, name)


def test_a_forked_child_a_real_thread_a_signal_handler_and_asyncio_take_locks(name):
    body = """
        import asyncio, os, signal
        def use():
            client.lock(name + "-other").acquire().release()
        async def use_async():
            async with dlock.AsyncClient() as other, other.lock(name + "-other"):
                pass
        with client.lock(name) as hold:
            hold.on_loss(print)
            if not (child := os.fork()):
                use()
                sys.stdout.flush()
                os._exit(hold.valid)
            assert os.waitpid(child, 0)[1] == 0
            gevent.get_hub().threadpool.apply(use)
            asyncio.run(use_async())
            signal.signal(signal.SIGALRM, lambda *_: hold.release())
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            hold.wait_lost()
    """
    runs("patched first", body, name)
    assert claims(name) == []


@pytest.mark.parametrize("opening", ["patched first", "patched after a use"])
def test_a_plugin_runs_and_a_host_is_looked_up_with_no_file_left_open(opening, name, settings, tmp_path, monkeypatch):
    cluster, user = settings["clusters"][0]["cluster"], settings["users"][0]
    cluster |= {"server": cluster["server"].replace("127.0.0.1", "localhost"), "tls-server-name": "127.0.0.1"}
    credential = write(tmp_path / "credential", {"status": user["user"]})
    user["user"] = {"exec": {"command": "cat", "args": [str(credential)]}}
    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "config", settings)))
    body = """
        import os
        def files_after(uses):
            for _ in range(uses):
                with dlock.Client() as fresh, fresh.lock(name):
                    pass
            return len(os.listdir("/dev/fd"))
        assert files_after(1) + 10 > files_after(10)
    """
    runs(opening, body, name)
