"""The thread that does all the requests of one process, and the ways to wait for it.

A caller shares no lock with that thread, since a signal could interrupt it while it has one.
"""

import asyncio
import os
import selectors
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from ._errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]

# By process. A forked child keeps its parent's alive and unused: finalizing them would act on the parent's sockets.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_running: set[asyncio.Task[Any]] = set()
_here = threading.local()


class _DaemonThreads(ThreadPoolExecutor):
    """For looking up host names. The usual executor takes no work once the main thread has ended."""

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except Exception as error:  # noqa: BLE001 - it is raised where the future is awaited
                    future.set_exception(error)

        threading.Thread(target=run, name="dlock-helper", daemon=True).start()
        return future


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        # An epoll set is shared with a forked child, which could then change what the parent waits for.
        loop = asyncio.SelectorEventLoop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        loop.set_default_executor(_DaemonThreads())
        try:
            threading.Thread(target=_serve, args=[loop], name="dlock", daemon=True).start()
        except RuntimeError as cause:
            raise Unavailable(f"cannot start the thread that renews locks ({cause})") from None
        if _loops.setdefault(os.getpid(), loop) is not loop:
            loop.call_soon_threadsafe(loop.stop)
    return _loops[os.getpid()]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    _here.is_background = True
    loop.run_forever()
    loop.close()


def start(work: Work[T], when_done: Callable[[asyncio.Task[T]], object] = lambda _: None) -> Callable[[], object]:
    """Runs it in the background, to its end even if its caller stops waiting. Gives a function that cancels it."""
    loop, started = _loop(), []

    def begin() -> None:
        task = loop.create_task(work())
        started.append(task)
        _running.add(task)
        task.add_done_callback(_forget)
        task.add_done_callback(when_done)

    loop.call_soon_threadsafe(begin)
    return lambda: loop.call_soon_threadsafe(lambda: started[0].cancel())


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    # A wait that was withdrawn fails with nobody to hear it, which asyncio would log.
    if not task.cancelled():
        task.exception()


def run(work: Work[T]) -> T:
    if _cannot_wait():
        raise Unavailable("cannot wait for a lock in a finalizer, or while the interpreter exits")
    done: SimpleQueue[asyncio.Task[T]] = SimpleQueue()
    start(work, done.put)
    return done.get().result()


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


def _cannot_wait() -> bool:
    return sys.is_finalizing() or hasattr(_here, "is_background")
