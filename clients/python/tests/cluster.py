"""What the tests see of the cluster, by way of kubectl."""

import json
import socket
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import suppress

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


def write(file, content):
    file.write_text(json.dumps(content))
    return file


class Relay:
    """A way to the API server that can be cut off in silence."""

    def __init__(self, port):
        self.is_cut = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = [self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))]
                for way in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=way, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if not self.is_cut:
                    target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def finishes(source, *args):
    program = start_program(source, *args)
    try:
        output, errors = program.communicate(timeout=PATIENCE)
    finally:
        program.kill()
    assert (output, errors) == ("finished\n", ""), errors


def start_program(source, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    warnings = ["-W", "ignore::DeprecationWarning"]
    return subprocess.Popen([sys.executable, *warnings, "-c", textwrap.dedent(source), *args], text=True, **pipes)
