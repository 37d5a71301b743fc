"""The thread that does all the requests of one process.

It is a thread of the operating system even under gevent. As a greenlet it would stall with the program, and its event
loop would pass for the program's own.
"""

import asyncio
import importlib
import logging
import os
import selectors
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ._errors import Unavailable

T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]

log = logging.getLogger("dlock")


def is_patched(module: str) -> bool:
    """Whether gevent has replaced parts of it. That can happen at any time, so the answer must not be kept."""
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched(module))


def unpatched(module: str, name: str) -> Any:
    if monkey := sys.modules.get("gevent.monkey"):
        return monkey.get_original(module, name)
    return getattr(importlib.import_module(module), name)


def start_thread(function: Callable[[], object], name: str, *, daemon: bool = True) -> None:
    if is_patched("threading"):
        unpatched("_thread", "start_new_thread")(function, ())
    else:
        threading.Thread(target=function, name=name, daemon=daemon).start()


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        # An epoll set is shared with a forked child, which could then change what the parent waits for.
        if hasattr(selectors, "PollSelector"):
            super().__init__(type("Poll", (selectors.PollSelector,), {"_selector_cls": unpatched("select", "poll")})())
        else:
            super().__init__(selectors.SelectSelector())
        # Debugging checks the thread's identity, which gevent's patch changes.
        self.set_debug(False)

    def serve(self) -> None:
        self.run_forever()
        self.close()

    def run_in_executor(self, executor: object, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        """The usual executor takes no work once the main thread has ended, and has only greenlets under gevent."""
        future: asyncio.Future[T] = self.create_future()

        def run() -> None:
            outcome: tuple[Callable[[Any], None], object]
            try:
                outcome = future.set_result, func(*args)
            except Exception as error:  # noqa: BLE001 - it is raised where the future is awaited
                outcome = future.set_exception, error
            self.call_soon_threadsafe(lambda: future.done() or outcome[0](outcome[1]))

        start_thread(run, "dlock-helper")
        return future

    async def getaddrinfo(self, host: Any, port: Any, **options: int) -> Any:
        return await asyncio.to_thread(unpatched("socket", "getaddrinfo"), host, port, **options)


# By process. A forked child keeps its parent's alive and unused: finalizing them would act on the parent's sockets.
_loops: dict[int, _Loop] = {}
_running: set[asyncio.Task[Any]] = set()


def _loop() -> _Loop:
    if os.getpid() not in _loops:
        loop = _Loop()
        try:
            start_thread(loop.serve, "dlock")
        except RuntimeError as cause:
            raise Unavailable(f"cannot start the thread that renews locks ({cause})") from None
        if _loops.setdefault(os.getpid(), loop) is not loop:
            loop.call_soon_threadsafe(loop.stop)
    return _loops[os.getpid()]


def is_here() -> bool:
    with suppress(RuntimeError):
        return isinstance(asyncio.get_running_loop(), _Loop)
    return False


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
