"""What an observer is told."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ._background import log
from ._clock import now
from ._errors import LockError, LockLost
from ._rules.durations import SECOND

Kind = Literal["waiting", "granted", "failed", "lost", "released"]


@dataclass(frozen=True)
class Event:
    """A step of one lock of one request: `waiting`, then `failed`, or `granted`, perhaps `lost`, and `released`."""

    kind: Kind
    lock: str
    namespace: str
    """The lock's."""
    token: int | None
    """From the grant on."""
    elapsed: float
    """In seconds: the wait for `granted` and `failed`, and the hold for `lost` and `released`."""
    error: LockError | None
    """For `lost`, and for `failed` unless the caller gave up."""


Observer = Callable[[Event], object]


class Story:
    """The events of one lock of one request. A step that is repeated, or comes too late, is left out."""

    def __init__(self, observer: Observer | None, lock: str, namespace: str) -> None:
        self._observer = observer
        self._lock = lock
        self._namespace = namespace
        self._token: int | None = None
        self._since = now()
        self._tell("waiting")

    def granted(self, token: int) -> None:
        if self._last == "waiting":
            self._token = token
            self._tell("granted")
            self._since = now()

    def lost(self, loss: LockLost) -> None:
        if self._last == "granted":
            if loss.reason != "ClientClosed":
                log.warning("%s", loss)
            self._tell("lost", loss)

    def end(self, failure: LockError | None = None) -> None:
        if self._last == "waiting":
            self._tell("failed", failure)
        elif self._last in ("granted", "lost"):
            self._tell("released")

    def _tell(self, kind: Kind, error: LockError | None = None) -> None:
        self._last = kind
        if self._observer is not None:
            elapsed = 0 if kind == "waiting" else (now() - self._since) / SECOND
            try:
                self._observer(Event(kind, self._lock, self._namespace, self._token, elapsed, copy.copy(error)))
            except BaseException:  # noqa: BLE001 - SystemExit would end the thread that renews every hold
                log.exception("the observer failed on the event %s of the lock %s", kind, self._lock)
