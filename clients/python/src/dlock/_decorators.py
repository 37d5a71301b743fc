"""Functions whose every call holds a lock."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

from ._hold import AsyncHold, Hold, cancellations

P = ParamSpec("P")
T = TypeVar("T")

_current: ContextVar[Hold | AsyncHold] = ContextVar("dlock hold")


def current_hold() -> Hold | AsyncHold:
    """The hold of the innermost decorated function that is running."""
    if (hold := _current.get(None)) is None:
        raise RuntimeError("no function with a lock's decorator is running: elsewhere, use `with ... as hold`")
    return hold


def under_lock(function: Callable[P, T], acquire: Callable[..., AbstractContextManager[Hold] | None]) -> Callable[P, T]:
    """`acquire` gets the call's arguments. If it gives None, so does the call."""
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(function) for is_kind in kinds):
        raise _runs_later(function)

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        if (acquired := acquire(*args, **kwargs)) is None:
            return cast(T, None)
        with acquired as hold, _as_current(hold):
            result = function(*args, **kwargs)
            # Another decorator can hide what the function is. `contextmanager` keeps its generator in `gen`.
            body = inspect.getattr_static(result, "gen", result)
            if inspect.iscoroutine(body) or inspect.isgenerator(body) or inspect.isasyncgen(body):
                raise _runs_later(function)
            return result

    return locked


def under_async_lock(
    function: Callable[P, Coroutine[Any, Any, T]], acquire: Callable[..., Awaitable[AsyncHold | None]]
) -> Callable[P, Coroutine[Any, Any, T]]:
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"{function!r} is not an `async def` function: decorate it with a request of dlock.Client")

    @functools.wraps(function)
    async def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        if (hold := await acquire(*args, **kwargs)) is None:
            return cast(T, None)
        async with hold:
            with _as_current(hold):
                work: asyncio.Task[T] = asyncio.create_task(function(*args, **kwargs))
            return await _until_lost(work, hold)

    return locked


async def _until_lost(work: asyncio.Task[T], hold: AsyncHold) -> T:
    """Ends only once the work has, so that the lock is kept while it cleans up."""

    async def stop_at_loss() -> bool:
        await hold.wait_lost()
        # The work may have ended its hold by itself.
        return not hold._endings and work.cancel()

    stopper = asyncio.create_task(stop_at_loss())
    try:
        while not work.done():
            # Awaiting the task itself would hide a cancellation that it swallows.
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError as cancellation:
                hold._was_interrupted = True
                if not work.cancel(*cancellation.args[:1]):
                    raise
        hold._was_interrupted |= cancellations(work) > 0
        if work.cancelled() and stopper.done() and not stopper.cancelled() and stopper.result():
            hold.check()
        return work.result()
    finally:
        stopper.cancel()


@contextmanager
def _as_current(hold: Hold | AsyncHold) -> Iterator[None]:
    outer = _current.set(hold)
    try:
        yield
    finally:
        _current.reset(outer)


def _runs_later(function: object) -> TypeError:
    return TypeError(
        f"the body of {function!r} runs after its call has returned, and so without the lock: use `with` inside it, "
        "or for an `async def` function a request of dlock.AsyncClient"
    )
