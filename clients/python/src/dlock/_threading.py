"""Locks with the methods of those in `threading`."""

import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from typing_extensions import Unpack

from ._client import Client
from ._decorators import under_lock
from ._errors import Invalid, LockBusy
from ._hold import Hold
from ._options import Options, spec_of
from ._rules.durations import LONGEST, SECOND
from ._waits import Mutex

P = ParamSpec("P")
T = TypeVar("T")


@functools.cache
def _default_client() -> Client:
    return Client()


class _Turn:
    """One process's use of one lock object. Its threads take turns here first, so a loss never lets two of them in."""

    def __init__(self) -> None:
        self.mutex = Mutex()
        # One at most. Taking it out is atomic, so only one of two releases counts.
        self.holds: list[Hold] = []
        self.owner: threading.Thread | None = None
        self.depth = 0


class _BaseLock:
    def __init__(self, name: str, *, client: Client | None = None, **options: Unpack[Options]) -> None:
        """Without a client it shares one, which is made at the first `acquire`."""
        if misfit := options.keys() & {"timeout", "once", "remember_for", "reenter"}:
            raise Invalid(f"a {type(self).__name__} has no option {misfit.pop()}: use Client.lock")
        spec_of(name, options)
        self._name = name
        self._client = client
        self._options = options
        # By process: a forked child begins without the lock.
        self._turns: dict[int, _Turn] = {}

    @property
    def hold(self) -> Hold:
        """The hold that this object has, for its token and its validity."""
        for hold in self._turn.holds:
            return hold
        raise RuntimeError("the lock is not acquired")

    def locked(self) -> bool:
        """Whether this object has been acquired and not released. It says nothing of other processes."""
        return bool(self._turn.holds)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        """Gives False if the lock is busy, and the caller would not wait or not so long. A deadlock raises."""
        turn, deadline = self._turn, time.monotonic() + max(timeout, 0)
        if timeout != -1 and not (blocking and timeout >= 0):
            raise ValueError("a timeout must not be negative, and only a blocking call can have one")
        has_limit = not blocking or 0 <= timeout * SECOND <= LONGEST
        if not turn.mutex.acquire(max(timeout, 0) if has_limit else math.inf):
            return False
        try:
            options = self._options | {"timeout": max(deadline - time.monotonic(), 0) if has_limit else None}
            turn.holds.append((self._client or _default_client()).lock(self._name, **options).acquire())
        except BaseException as error:
            turn.mutex.release()
            # After a False the caller would try again at once, and for ever.
            if has_limit and isinstance(error, LockBusy) and error.reason != "Deadlock":
                return False
            raise
        turn.owner, turn.depth = threading.current_thread(), 1
        return True

    def release(self) -> None:
        """Raises LockLost if the hold had ended before. The object is unlocked in any case."""
        self._release(None)

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._release(kind)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        """Makes each call of the function hold the lock."""
        return under_lock(function, lambda *_, **__: self._held())

    def __getstate__(self) -> dict[str, object]:
        """A copy for another process is not acquired."""
        return vars(self) | {"_turns": {}}

    @contextmanager
    def _held(self) -> Iterator[Hold]:
        with self:
            yield self.hold

    @property
    def _turn(self) -> _Turn:
        return self._turns.get(os.getpid()) or self._turns.setdefault(os.getpid(), _Turn())

    def _release(self, failure: type[BaseException] | None) -> None:
        turn = self._turn
        try:
            hold, turn.owner = turn.holds.pop(), None
        except IndexError:
            # A child may leave the block in which it was forked.
            if any(other.holds for other in self._turns.values()):
                return
            raise RuntimeError("release unlocked lock") from None
        try:
            hold.__exit__(failure)
        finally:
            turn.mutex.release()


class Lock(_BaseLock):
    """In place of `threading.Lock`, across all processes that use this name. Any thread may release it."""


class RLock(_BaseLock):
    """In place of `threading.RLock`. Only the thread that has it may acquire it again, or release it."""

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        """Entering again makes no request, and raises LockLost if the hold has ended."""
        if not self._is_owned():
            return super().acquire(blocking, timeout)
        self.hold.check()
        self._turn.depth += 1
        return True

    def _release(self, failure: type[BaseException] | None) -> None:
        if self.locked() and not self._is_owned():
            raise RuntimeError("cannot release un-acquired lock")
        if self._is_owned() and self._turn.depth > 1:
            self._turn.depth -= 1
        else:
            super()._release(failure)

    # threading.Condition looks for these three.

    def _is_owned(self) -> bool:
        return self._turn.owner is threading.current_thread()

    def _release_save(self) -> int:
        depth, self._turn.depth = self._turn.depth, 1
        self.release()
        return depth

    def _acquire_restore(self, depth: int) -> None:
        self.acquire()
        self._turn.depth = depth
