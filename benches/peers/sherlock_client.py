"""One client of sherlock's KubernetesLock. benches/locks/peers.rs describes its input and output."""

import contextlib
import sys
import time

from sherlock import KubernetesLock, LockTimeoutException  # type: ignore[import-not-found]


def acquire(lock: KubernetesLock) -> None:
    """sherlock gives up after 10 s. The wait goes on, as it does for the other contenders."""
    while True:
        with contextlib.suppress(LockTimeoutException):
            lock.acquire()
            return


def main() -> None:
    setting, namespace, name, hold = sys.argv[1:]
    options = {"retry_interval": 0} if setting == "fastest" else {}
    lock = KubernetesLock(name, namespace, **options)
    print("ready", flush=True)
    end = float(input())
    while time.clock_gettime(time.CLOCK_MONOTONIC) < end:
        asked = time.clock_gettime(time.CLOCK_MONOTONIC)
        acquire(lock)
        granted = time.clock_gettime(time.CLOCK_MONOTONIC)
        time.sleep(float(hold))
        released = time.clock_gettime(time.CLOCK_MONOTONIC)
        lock.release()
        sys.stdout.write(f"{asked} {granted} {released}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
