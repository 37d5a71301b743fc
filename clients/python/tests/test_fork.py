from cluster import PATIENCE, eventually, phases, start_program


def test_a_child_leaves_its_parents_holds_alone_and_takes_its_own(name):
    source = """
        import gc, os, sys, dlock
        name = sys.argv[1]
        client, lock = dlock.Client(), dlock.Lock(name + "-object")
        with client.lock(name, ttl=9, once="v7") as hold, lock:
            child = os.fork()
            if child:
                assert os.waitpid(child, 0)[1] == 0
                hold.extend_ttl(30)
                assert lock.hold.valid
            else:
                assert not hold.valid and not lock.locked() and not lock.acquire(blocking=False)
                hold.release()
                gc.collect()
                with client.lock(name + "-child") as own:
                    assert own.valid
        print("parent" if child else "child", flush=True)
    """
    output, errors = start_program(source, name).communicate(timeout=PATIENCE)
    assert (output.split(), errors) == (["child", "parent"], "")


def test_a_child_does_not_renew_the_hold_of_a_parent_that_has_died(name):
    source = """
        import os, sys, dlock
        client = dlock.Client()
        client.lock(sys.argv[1], ttl=2).acquire()
        if os.fork():
            os._exit(0)
        with client.lock(sys.argv[1] + "-child"):
            print("the child lives", flush=True)
            sys.stdin.read()
    """
    program = start_program(source, name)
    assert program.stdout.readline() == "the child lives\n"
    eventually(lambda: "Held" not in phases(name))
    assert program.communicate(timeout=PATIENCE) == ("", "")
