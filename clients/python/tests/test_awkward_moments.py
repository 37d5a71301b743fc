"""Finalizers, signal handlers and the end of the program, where a wait for the background thread could hang."""

from cluster import claims, eventually, finishes, write


def test_a_generator_may_be_closed_on_the_background_thread_or_at_exit(name):
    source = """
        import sys, dlock
        from dlock import _waits
        client = dlock.Client()
        def rows():
            with client.lock(sys.argv[1]):
                yield
        collected, left_open = rows(), rows()
        next(collected)
        async def collect():
            collected.close()
        _waits.run(collect)
        next(left_open)
        print("finished")
    """
    finishes(source, name)


def test_a_signal_handler_may_release(name):
    source = """
        import signal, sys, dlock
        client = dlock.Client()
        signal.signal(signal.SIGALRM, lambda *_: hold.release())
        for _ in range(20):
            hold = client.lock(sys.argv[1]).acquire()
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            while hold.valid:
                pass
        print("finished")
    """
    finishes(source, name)


def test_a_release_that_was_interrupted_can_be_repeated(client, name):
    hold = client.lock(name).acquire()
    # What is left when an interrupt comes just before the request.
    hold._end()
    hold.release()
    eventually(lambda: claims(name) == [])


def test_a_thread_that_outlives_the_main_one_can_look_up_the_server(name, settings, tmp_path):
    cluster = settings["clusters"][0]["cluster"]
    cluster |= {"server": cluster["server"].replace("127.0.0.1", "localhost"), "tls-server-name": "127.0.0.1"}
    source = """
        import sys, threading, dlock
        def work():
            threading.main_thread().join()
            with dlock.Client(kubeconfig=sys.argv[2]).lock(sys.argv[1]):
                print("finished")
        threading.Thread(target=work).start()
    """
    finishes(source, name, write(tmp_path / "config", settings))
