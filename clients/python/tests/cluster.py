"""What the tests see of the cluster, by way of kubectl."""

import json
import subprocess
import sys
import textwrap
import time

import dlock

PATIENCE = 90


def kubectl(*args):
    return subprocess.run(["kubectl", *args], check=True, stdout=subprocess.PIPE, text=True).stdout


def claims(lock):
    return json.loads(kubectl("get", "lockclaims", f"--field-selector=spec.lock={lock}", "-o", "json"))["items"]


def phases(lock):
    return sorted(claim.get("status", {}).get("phase", "") for claim in claims(lock))


def revoke(hold):
    kubectl("patch", "lockclaim", hold.claim, "--type=merge", "-p", '{"spec": {"revoke": "maintenance"}}')


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def is_free(client, lock):
    try:
        client.try_lock(lock).acquire().release()
    except dlock.LockBusy:
        return False
    return True


def start_program(source, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    warnings = ["-W", "ignore::DeprecationWarning"]
    return subprocess.Popen([sys.executable, *warnings, "-c", textwrap.dedent(source), *args], text=True, **pipes)
