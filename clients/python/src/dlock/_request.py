"""Requests for locks: to acquire, to use in `with`, or to put on a function."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar

from ._acquisition import Acquisition, Wish
from ._background import run, run_async, run_or_start, start
from ._decorators import under_async_lock, under_lock
from ._engine import Engine
from ._hold import AsyncHold, BaseHold, Hold

P = ParamSpec("P")
T = TypeVar("T")
H = TypeVar("H", bound=BaseHold)


class BaseRequest(Generic[H]):
    """It can be used many times, and by many threads or tasks at once. Each use is a claim of its own."""

    def __init__(self, engine: Engine, wishes: list[Wish]) -> None:
        self._engine = engine
        self._wishes = wishes
        # Each with the frame of its `with` statement, and its thread or task.
        self._open_blocks: list[tuple[int, object, H]] = []

    def __bool__(self) -> NoReturn:
        raise TypeError("a request has taken no lock yet: use it in `with`, or call its `acquire()`")

    def _leave_block(self, frame: int, owner: object) -> H:
        """Generators end their blocks in any order and on any thread, so the frame decides. ExitStack has none."""
        blocks = list(self._open_blocks)
        own = [it for it in blocks if it[0] == frame] or [it for it in blocks if it[1] is owner or len(blocks) == 1]
        if not own:
            raise RuntimeError("this request has several blocks open, and none was entered here: make one for each")
        self._open_blocks.remove(own[-1])
        return own[-1][2]


class Request(BaseRequest[Hold]):
    def acquire(self) -> Hold:
        """Waits in line. An interrupt, such as Ctrl-C, leaves no claim."""
        acquisition = Acquisition(self._engine, self._wishes)
        try:
            return Hold(run(acquisition.take))
        except BaseException:
            run_or_start(acquisition.withdraw)
            raise

    def __enter__(self) -> Hold:
        frame, hold = _calling_frame(), self.acquire()
        self._open_blocks.append((frame, threading.current_thread(), hold))
        return hold

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leave_block(_calling_frame(), threading.current_thread()).__exit__(kind)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        """Makes each call of the function hold the lock."""
        return under_lock(function, self.acquire)


class AsyncRequest(BaseRequest[AsyncHold]):
    async def acquire(self) -> AsyncHold:
        """Waits in line. Cancelling it leaves no claim."""
        acquisition = Acquisition(self._engine, self._wishes)
        try:
            return AsyncHold(await run_async(acquisition.take))
        except GeneratorExit:
            start(acquisition.withdraw)
            raise
        except BaseException:
            await run_async(acquisition.withdraw)
            raise

    async def __aenter__(self) -> AsyncHold:
        frame, hold = _calling_frame(), await self.acquire()
        self._open_blocks.append((frame, asyncio.current_task(), hold))
        return hold

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._leave_block(_calling_frame(), asyncio.current_task()).__aexit__(kind)

    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        """Makes each call of the function hold the lock. A loss cancels the call, and raises LockLost."""
        return under_async_lock(function, self.acquire)


def _calling_frame() -> int:
    """Only its identity, since the frame itself would keep a dropped generator from being closed."""
    return id(sys._getframe(1).f_back)
