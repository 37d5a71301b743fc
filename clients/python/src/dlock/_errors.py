"""What can go wrong. Each message is one line with the cause and the next step."""

import re
from datetime import datetime

_STEERS_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT_ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}


def printable(text: str) -> str:
    """The text with each character that could steer a terminal written as an escape."""
    return _STEERS_TERMINAL.sub(lambda found: _SHORT_ESCAPES.get(found[0], rf"\u{{{ord(found[0]):x}}}"), text)


class LockError(Exception):
    """A lock was not acquired, kept or released."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class LockBusy(LockError):
    """The lock is taken or frozen, the wait timed out, or the claim was put out of the queue."""

    def __init__(self, message: str, reason: str = "Busy") -> None:
        super().__init__(message)
        self.reason = reason
        """One word for programs, such as `Busy`, `TimedOut`, `Frozen` or `Deadlock`."""
        self.holder: str | None = None
        """Who has held the lock longest, if that is known."""


class AlreadyDone(LockError):
    """The work of the `once` key has succeeded before. Go on without doing it."""

    def __init__(self, message: str, holder: str | None = None, at: datetime | None = None) -> None:
        super().__init__(message)
        self.holder = holder
        self.at = at


class Superseded(LockError):
    """A newer request has the same `supersede` group. Do not ask again: that would make this one the newest."""


class LockLost(LockError):
    """The hold has ended, or must end. Stop using what the lock protects."""

    def __init__(self, message: str, reason: str = "Gone") -> None:
        super().__init__(message)
        self.reason = reason
        """One word for programs, such as `Revoked`, `DeadlinePassed` or `Gone`."""


class Unauthenticated(LockError):
    """The API server does not accept the credentials."""


class Forbidden(LockError):
    """The caller lacks a right, or the lock does not allow the caller's namespace."""


class Unavailable(LockError):
    """The cluster, dlock's resources, its operator or the lock's backend is missing or does not answer."""


class Invalid(LockError, ValueError):
    """The request cannot be served as written."""
