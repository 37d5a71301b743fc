"""Every way in which a caller waits: as a thread, as a greenlet or as a task. Each blocks nothing but that caller.

A caller shares no lock with the background thread, since a signal could interrupt it while it has one.
"""

import asyncio
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ._background import Work, is_here, is_patched, start, start_thread, unpatched
from ._errors import Unavailable

T = TypeVar("T")


class Bell:
    """The thread or greenlet that makes it may wait for it, and any thread may ring it."""

    def __init__(self) -> None:
        self._hub = _hub()
        self._rings = sys.modules["gevent.lock"].Semaphore(0) if self._hub else unpatched("queue", "SimpleQueue")()

    def ring(self) -> None:
        if not self._hub:
            self._rings.put(None)
        # The hub of a thread that has ended has no loop.
        elif loop := self._hub.loop:
            loop.run_callback_threadsafe(self._rings.release)

    def wait(self, seconds: float = math.inf) -> bool:
        """Gives whether it has rung."""
        timeout = None if seconds >= threading.TIMEOUT_MAX else max(seconds, 0)
        if self._hub:
            # With nothing to watch, gevent would take the wait for a deadlock.
            with self._hub.loop.async_() as watcher:
                watcher.start(lambda: None)
                return bool(self._rings.acquire(timeout=timeout))
        with suppress(unpatched("queue", "Empty")):
            return self._rings.get(timeout=timeout) is None
        return False


class Mutex:
    """For threads and greenlets alike. A `threading.Lock` from before gevent's patch would block every greenlet."""

    def __init__(self) -> None:
        self._taken = unpatched("_thread", "allocate_lock")()
        self._waiters: list[Bell] = []

    def acquire(self, seconds: float) -> bool:
        if self._taken.acquire(False):
            return True
        bell, deadline = Bell(), time.monotonic() + seconds
        self._waiters.append(bell)
        try:
            while not self._taken.acquire(False):
                if not bell.wait(deadline - time.monotonic()):
                    return False
            return True
        finally:
            self._waiters.remove(bell)
            # It may have been rung just as it gave up.
            self._wake_one()

    def release(self) -> None:
        self._taken.release()
        self._wake_one()

    def _wake_one(self) -> None:
        for bell in [] if self._taken.locked() else self._waiters[:1]:
            bell.ring()


def run(work: Work[T]) -> T:
    """Waits for work in the background, which goes on if the caller is interrupted."""
    if _cannot_wait():
        raise Unavailable("cannot wait for a lock in an observer or a finalizer, or while the interpreter exits")
    bell, ended = Bell(), []

    def pass_on(task: asyncio.Task[T]) -> None:
        ended.append(task)
        bell.ring()

    start(work, pass_on)
    bell.wait()
    return ended[0].result()


def run_or_start(work: Work[T]) -> T | None:
    """For work that ends something, which the garbage collector may ask for on any thread."""
    if _cannot_wait():
        start(work)
        return None
    return run(work)


async def run_async(work: Work[T], *, ends_with_caller: bool = False) -> T:
    loop = asyncio.get_running_loop()
    done: asyncio.Queue[asyncio.Task[T]] = asyncio.Queue()

    def pass_on(task: asyncio.Task[T]) -> None:
        # The caller's loop may have closed.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(done.put_nowait, task)

    cancel = start(work, pass_on)
    try:
        return (await done.get()).result()
    finally:
        if ends_with_caller:
            cancel()


def run_then(work: Work[T], callback: Callable[[T], object]) -> None:
    """Returns at once. The callback gets the result in a greenlet beside the caller, or else in a new thread."""
    # The hub of another thread may never run again.
    if (hub := _hub()) and hub.main_hub:
        process = os.getpid()
        # A forked child inherits the greenlet.
        sys.modules["gevent"].spawn(lambda: os.getpid() == process and callback(run(work)))
    else:
        start(work, lambda task: start_thread(lambda: callback(task.result()), "dlock-callback", daemon=False))


def _hub() -> Any:
    """The caller's gevent hub, if it has one to yield to. The hub itself, which runs signal handlers, has none."""
    if "gevent" not in sys.modules:
        return None
    import gevent.lock

    caller = gevent.getcurrent()
    is_green = isinstance(caller, gevent.Greenlet) or is_patched("socket") or is_patched("threading")
    return gevent.get_hub() if is_green and caller is not gevent.get_hub() else None


def _cannot_wait() -> bool:
    return sys.is_finalizing() or is_here()
