import subprocess
import sys

from cluster import PATIENCE


def test_a_program_that_asks_for_the_lock_of_its_run_fails_at_once_or_enters_it(name):
    source = """if True:
        import os, sys, dlock
        client = dlock.Client()
        try:
            client.lock(sys.argv[1]).acquire()
        except dlock.LockBusy as busy:
            print(busy.reason)
        with client.lock(sys.argv[1], reenter_enclosing=True) as hold:
            print(hold.token == int(os.environ["DLOCK_TOKEN"]))
    """
    run = ["dlock", "run", name, "--", sys.executable, "-c", source, name]
    assert subprocess.check_output(run, text=True, timeout=PATIENCE).split() == ["Deadlock", "True"]
