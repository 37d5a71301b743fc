import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from cluster import PATIENCE, claims, eventually


@contextmanager
def shop(options, warms_up, home):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def get(path):
            connection = HTTPConnection(*listener.getsockname(), timeout=PATIENCE)
            connection.request("GET", path, headers={"Connection": "close"})
            return connection.getresponse().read().decode()

        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options.split(), f"--bind=fd://{listener.fileno()}", "shop"],
            cwd=Path(__file__).parent,
            env=os.environ | {"WARM_UP": "yes" * warms_up, "HOME": str(home)},
            pass_fds=[listener.fileno()],
        )
        try:
            yield get
        finally:
            server.terminate()
            assert server.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("options", "warms_up"),
    [
        ("-k gevent --preload", False),
        ("-k gevent --preload", True),
        ("-k gevent", True),
        ("--threads 4 --preload", True),
    ],
)
def test_one_worker_serves_queries_while_a_request_waits(options, warms_up, name, tmp_path):
    with shop(options, warms_up, tmp_path) as get, ThreadPoolExecutor() as pool:
        assert get(f"/query/{name}") == "queried"
        text = get(f"/begin/{name}")
        waiting = pool.submit(get, f"/query/{name}")
        eventually(lambda: get(f"/waiters/{name}") == "1")
        assert get(f"/query/{name}-other") == "queried"
        assert waiting.result() == "None"
        assert (get(f"/finish/{text}"), get(f"/query/{name}")) == ("finished", "queried")
    assert claims(name) == []
