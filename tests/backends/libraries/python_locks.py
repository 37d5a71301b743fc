"""Locks with a Python library, on a test's orders. peer.rs describes them.

python_locks.py LIBRARY HOST:PORT[,HOST:PORT...] [PYMEMCACHE_KEY_PREFIX]
"""

import logging
import sys

import redis
import redis_lock
from pymemcache.client.hash import HashClient

# Longer than any test, so that no expiry or time-out can pass for a release.
LEASE_SECONDS = 600


class MemcachedLock:
    """The usual lock by `add`. pymemcache has none of its own."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def acquire(self, blocking):
        if blocking:
            raise ValueError("memcached has no waiters")
        return self.client.add(self.name, "python", expire=LEASE_SECONDS, noreply=False)

    def release(self):
        self.client.delete(self.name, noreply=False)


def lock_maker(library, servers, key_prefix=""):
    if library == "pymemcache":
        client = HashClient(servers.split(","), key_prefix=key_prefix.encode(), allow_unicode_keys=True)
        return lambda name: MemcachedLock(client, name)
    client = redis.Redis.from_url(f"redis://{servers}", socket_timeout=None)
    return {
        "redis-py": lambda name: client.lock(name, timeout=LEASE_SECONDS),
        "python-redis-lock": lambda name: redis_lock.Lock(client, name, expire=LEASE_SECONDS),
    }[library]


def main():
    logging.basicConfig(level=logging.ERROR)
    new_lock, held = lock_maker(*sys.argv[1:]), {}
    for line in sys.stdin:
        order, name = line.split()
        if order == "unlock":
            held.pop(name).release()
            print("unlocked", flush=True)
        elif (lock := new_lock(name)).acquire(blocking=order == "wait"):
            held[name] = lock
            print("locked", flush=True)
        else:
            print("busy", flush=True)


if __name__ == "__main__":
    main()
