"""The hand-written lock that update_file.py replaces. It is here for its flaws: do not copy it.

python update_file_memcached.py /absolute/path HOST:PORT
"""

import socket
import sys
import time
import uuid
from pathlib import Path

file, (host, port), me = Path(sys.argv[1]), sys.argv[2].split(":"), uuid.uuid4().hex


def memcached(*lines: str) -> str:
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall("".join(f"{line}\r\n" for line in [*lines, "quit"]).encode())
        return connection.makefile().read()


while True:
    if "VALUE" not in memcached(f"get {file}"):
        memcached(f"set {file} 0 0 {len(me)}", me)
        time.sleep(1)  # in case someone else also saw it absent
        if me in memcached(f"get {file}"):
            break
    time.sleep(1)

count = int(file.read_text()) if file.exists() else 0
file.write_text(f"{count + 1}\n")
memcached(f"delete {file}")
