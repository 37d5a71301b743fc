"""Requests for locks: to acquire, to use in `with`, or to put on a function."""

import asyncio
import inspect
import re
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar

from ._acquisition import Acquisition, Wish
from ._background import log
from ._decorators import under_async_lock, under_lock
from ._engine import Engine
from ._errors import LockBusy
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

    def _acquisition(self) -> Acquisition:
        if any(wish.spec_for_call for wish in self._wishes):
            raise TypeError("a function can name the lock only in a decorator, which has arguments for it: pass a str")
        return Acquisition(self._engine, self._wishes)

    def _acquisition_for(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Acquisition:
        wishes = [
            Wish(it.spec_for_call(*args, **kwargs), it.timeout) if it.spec_for_call else it for it in self._wishes
        ]
        return Acquisition(self._engine, wishes)

    def _warn_of_templates(self, function: Callable[..., object]) -> None:
        """A text stays literal: filling it in would let this program in beside one that has that very name."""
        for name in (wish.spec["lock"] for wish in self._wishes if not wish.spec_for_call):
            # Some callables have no signature.
            with suppress(ValueError, TypeError):
                if any(field in inspect.signature(function).parameters for field in re.findall(r"{(\w+)", name)):
                    log.warning(
                        "every call locks the literal name %r: to vary it, pass a function of the arguments", name
                    )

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
        return Hold(self._acquisition().wait())

    def __enter__(self) -> Hold:
        frame, hold = _calling_frame(), self.acquire()
        self._open_blocks.append((frame, threading.current_thread(), hold))
        return hold

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leave_block(_calling_frame(), threading.current_thread()).__exit__(kind)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        """Makes each call of the function hold the lock."""
        return self._decorate(function, skips=False)

    def skip_if_busy(self, function: Callable[P, T]) -> Callable[P, T | None]:
        """The same, but a call that does not get the lock gives None in place of LockBusy. A deadlock still raises."""
        return self._decorate(function, skips=True)

    def _decorate(self, function: Callable[P, T], *, skips: bool) -> Callable[P, T]:
        def acquire(*args: object, **kwargs: object) -> Hold | None:
            acquisition = self._acquisition_for(args, kwargs)
            with _unless_busy(skips):
                return Hold(acquisition.wait())
            return None

        self._warn_of_templates(function)
        return under_lock(function, acquire)


class AsyncRequest(BaseRequest[AsyncHold]):
    async def acquire(self) -> AsyncHold:
        """Waits in line. Cancelling it leaves no claim."""
        return AsyncHold(await self._acquisition().wait_async())

    async def __aenter__(self) -> AsyncHold:
        frame, hold = _calling_frame(), await self.acquire()
        self._open_blocks.append((frame, asyncio.current_task(), hold))
        return await hold.__aenter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._leave_block(_calling_frame(), asyncio.current_task()).__aexit__(kind)

    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        """Makes each call of the function hold the lock. A loss cancels the call, and raises LockLost."""
        return self._decorate(function, skips=False)

    def skip_if_busy(self, function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T | None]]:
        """As `Request.skip_if_busy`."""
        return self._decorate(function, skips=True)

    def _decorate(
        self, function: Callable[P, Coroutine[Any, Any, T]], *, skips: bool
    ) -> Callable[P, Coroutine[Any, Any, T]]:
        async def acquire(*args: object, **kwargs: object) -> AsyncHold | None:
            acquisition = self._acquisition_for(args, kwargs)
            with _unless_busy(skips):
                return AsyncHold(await acquisition.wait_async())
            return None

        self._warn_of_templates(function)
        return under_async_lock(function, acquire)


@contextmanager
def _unless_busy(skips: bool) -> Iterator[None]:
    try:
        yield
    except LockBusy as busy:
        if not skips or busy.reason == "Deadlock":
            raise


def _calling_frame() -> int:
    """Only its identity, since the frame itself would keep a dropped generator from being closed."""
    return id(sys._getframe(1).f_back)
