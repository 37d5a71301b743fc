"""Requests for locks: to acquire, to use in `with`, or to put on a function."""

import asyncio
import copy
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any, Generic, ParamSpec, TypeVar

from ._acquisition import Acquisition, Wish
from ._engine import CLEAN_UP_SECONDS, Engine, submit
from ._errors import LockError
from ._hold import AsyncHold, BaseHold, Hold
from ._task import Caller

P = ParamSpec("P")
T = TypeVar("T")
H = TypeVar("H", bound=BaseHold)

_current: ContextVar[BaseHold] = ContextVar("dlock hold")


def current_hold() -> BaseHold:
    """The hold of the innermost decorated function that is running."""
    if (hold := _current.get(None)) is None:
        raise RuntimeError("no function with a lock's decorator is running: elsewhere, use `with ... as hold`")
    return hold


class BaseRequest(Generic[H]):
    """It can be used many times, and by many threads or tasks at once. Each use is a claim of its own."""

    def __init__(self, engine: Engine, wishes: list[Wish]) -> None:
        self._engine = engine
        self._wishes = wishes
        self._open_blocks: list[tuple[object, H]] = []

    def _leave_block(self, owner: object) -> H:
        # Some frameworks leave a block in another thread or task than entered it.
        blocks = list(self._open_blocks)
        own = [block for block in blocks if block[0] is owner or len(blocks) == 1]
        if not own:
            raise RuntimeError("this request has several blocks open, and none was entered here: make one for each")
        self._open_blocks.remove(own[-1])
        return own[-1][1]


class Request(BaseRequest[Hold]):
    def acquire(self) -> Hold:
        """Waits in line. An interrupt, such as Ctrl-C, leaves no claim."""
        acquisition = Acquisition(self._engine, self._wishes)
        try:
            return Hold(_granted(submit(acquisition.take()).result()))
        except BaseException:
            wait([submit(acquisition.withdraw())], CLEAN_UP_SECONDS)
            raise

    def __enter__(self) -> Hold:
        hold = self.acquire()
        self._open_blocks.append((threading.current_thread(), hold))
        return hold

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leave_block(threading.current_thread()).__exit__(kind)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        """Makes each call of the function hold the lock."""
        return under_lock(function, self.acquire)


class AsyncRequest(BaseRequest[AsyncHold]):
    async def acquire(self) -> AsyncHold:
        """Waits in line. Cancelling it leaves no claim."""
        acquisition = Acquisition(self._engine, self._wishes)
        try:
            return AsyncHold(_granted(await asyncio.wrap_future(submit(acquisition.take()))))
        except BaseException as cause:
            withdrawn = submit(acquisition.withdraw())
            if not isinstance(cause, GeneratorExit):
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(asyncio.wrap_future(withdrawn), CLEAN_UP_SECONDS)
            raise

    async def __aenter__(self) -> AsyncHold:
        hold = await self.acquire()
        self._open_blocks.append((asyncio.current_task(), hold))
        return hold

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._leave_block(asyncio.current_task()).__aexit__(kind)

    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        """Makes each call of the function hold the lock. A loss cancels the call, and raises LockLost."""
        if not inspect.iscoroutinefunction(function):
            raise TypeError(f"{function!r} is not an `async def` function: decorate it with a request of dlock.Client")

        @functools.wraps(function)
        async def locked(*args: P.args, **kwargs: P.kwargs) -> T:
            async with await self.acquire() as hold:
                outer = _current.set(hold)
                try:
                    work: asyncio.Task[T] = asyncio.create_task(function(*args, **kwargs))
                finally:
                    _current.reset(outer)
                return await _until_lost(work, hold)

        return locked


def under_lock(function: Callable[P, T], acquire: Callable[[], AbstractContextManager[Hold]]) -> Callable[P, T]:
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(function) for is_kind in kinds):
        raise TypeError(
            f"the body of {function!r} runs after its call has returned, and so without the lock: use `with` inside "
            "it, or for an `async def` function a request of dlock.AsyncClient"
        )

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with acquire() as hold:
            outer = _current.set(hold)
            try:
                return function(*args, **kwargs)
            finally:
                _current.reset(outer)

    return locked


async def _until_lost(work: asyncio.Task[T], hold: AsyncHold) -> T:
    """Ends only once the work has, so that the lock is kept while it cleans up."""
    stopper = asyncio.create_task(hold.wait_lost())
    stopper.add_done_callback(lambda _: work.cancel())
    try:
        return await work
    except asyncio.CancelledError:
        if stopper.done():
            hold.check()
        raise
    finally:
        stopper.cancel()


def _granted(outcome: list[Caller] | LockError) -> list[Caller]:
    if isinstance(outcome, LockError):
        raise copy.copy(outcome)
    return outcome
