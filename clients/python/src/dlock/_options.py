"""From a caller's options to the spec of its claim."""

import math
import os
import socket
from datetime import timedelta
from typing import TYPE_CHECKING, TypedDict

from ._errors import Invalid
from ._rules import durations, names
from ._rules.claim import Json
from ._rules.durations import NEVER, SECOND, Time

if TYPE_CHECKING:
    from ._hold import AsyncHold, Hold

Seconds = float | timedelta


class Options(TypedDict, total=False):
    """The options of a request. Each is optional, and None is the same as leaving it out."""

    ttl: Seconds | None
    """How long the hold outlives its last renewal, from 1 s to 720 h, or `math.inf`. Default: the lock's, 30 s."""
    timeout: Seconds | None
    """Raise LockBusy after waiting this long. Default: no limit."""
    shared: bool
    """Hold together with other shared holders, like a read lock."""
    permits: int
    """How many of a semaphore's permits to take."""
    priority: int
    """Higher is served first."""
    min_hold: Seconds | None
    """Keep the lock taken this long after the grant, even if it is released sooner."""
    once: str | None
    """A key. Raise AlreadyDone if its work has succeeded before."""
    remember_for: Seconds | None
    """With `once`: the key lapses this long after the work succeeded, from 1 s to 720 h. Default: never."""
    supersede: str | None
    """A group, whose earlier waiters raise Superseded."""
    sequence: int | None
    """With `supersede`: its place in the group. Raise Superseded if a higher number waits, holds or has held."""
    preempt: bool
    """With `supersede`: the group's holders must stop too."""
    override_freeze: str | None
    """Why this request is to pass every freeze. It needs the role dlock-admin."""
    item: str | None
    """The item of a pool to wait for. Default: any."""
    reenter: "Hold | AsyncHold | None"
    """A hold of this lock to enter: granted at once, with its token."""
    reenter_enclosing: bool
    """Under `dlock run`, enter that run's hold if it is on this lock. Raise LockLost if that hold has ended."""
    holder: str | None
    """Who asks, for people. Default: the Pod's name, or `user@host`."""
    note: str | None
    """Why, for people."""
    lock_namespace: str | None
    """The lock's namespace, if it is not the client's."""
    manual_recovery: bool
    """After an unclean end the lock stays taken until a person deletes the claim."""


def to_time(option: str, value: Seconds, least: Time = 0) -> Time:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or isinstance(seconds, bool):
        raise Invalid(f"{option} is {value!r}: pass a number of seconds, or a timedelta")
    if seconds == math.inf and option not in ("min_hold", "remember_for"):
        return NEVER
    if not least <= seconds * SECOND <= durations.LONGEST:
        raise Invalid(f"{option} is {seconds} seconds: write from {durations.write(least)} to 720h")
    return round(seconds * SECOND)


def spec_of(lock: str, options: Options) -> Json:
    """Every option but `timeout`, which counts from the start of a wait that may cover several locks."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"there is no option {unknown[0]!r}: choose from {', '.join(Options.__annotations__)}")
    spec: Json = {"lock": names.check_lock_name(lock), "holder": _default_holder()}
    if (ttl := options.get("ttl")) is not None:
        spec["ttl"] = durations.write_ttl(to_time("ttl", ttl, least=SECOND))
    if (min_hold := options.get("min_hold")) is not None:
        spec["minHold"] = durations.write(to_time("min_hold", min_hold))
    if (remember_for := options.get("remember_for")) is not None:
        spec["rememberFor"] = durations.write(to_time("remember_for", remember_for, least=SECOND))
    for option, least, most in [("permits", 1, 1000), ("priority", -(2**31), 2**31 - 1), ("sequence", 0, 2**53 - 1)]:
        if (number := options.get(option)) is not None:
            if not isinstance(number, int) or not least <= number <= most:
                raise Invalid(f"{option} is {number!r}: write a whole number from {least} to {most}")
            spec[option] = int(number)
    for option, most in [("once", 253), ("supersede", 253), ("holder", 253), ("note", 1024)]:
        if (text := options.get(option)) is not None and (text or option in ("once", "supersede")):
            spec[option] = names.check_text(option, text, most)
    if (item := options.get("item")) is not None:
        spec["item"] = names.check_name("item", item, 128)
    if (reason := options.get("override_freeze")) is not None:
        if isinstance(reason, str) and not reason.strip():
            raise Invalid("override_freeze needs a reason: write a few words for the history")
        spec["overrideFreeze"] = names.check_text("override_freeze", reason, 1024)
    if options.get("reenter_enclosing"):
        # No field of a claim: the filing puts `reenters` in its place.
        spec["reenterEnclosing"] = True
    if outer := options.get("reenter"):
        spec |= outer._reentry(lock)
    if (namespace := options.get("lock_namespace")) is not None:
        spec["lockNamespace"] = names.check_namespace(namespace)
    if options.get("shared"):
        spec["mode"] = "Shared"
    if options.get("preempt"):
        spec["preempt"] = True
    if options.get("manual_recovery"):
        spec["recovery"] = "Manual"
    _check_together(spec)
    return spec


def _check_together(spec: Json) -> None:
    takes_one_permit = "mode" not in spec and spec.get("permits", 1) == 1
    if "once" in spec and not takes_one_permit:
        raise Invalid("once needs a mutex: ask for one exclusive permit, or leave once out")
    if "rememberFor" in spec and "once" not in spec:
        raise Invalid("remember_for says how long a key of once is kept: name one with once")
    if "item" in spec and ("once" in spec or not takes_one_permit):
        raise Invalid("a claim takes one item, exclusively: leave shared, permits and once out")
    if "preempt" in spec and "supersede" not in spec:
        raise Invalid("preempt revokes the holders of a group: name one with supersede")
    if "sequence" in spec and "supersede" not in spec:
        raise Invalid("sequence orders the claims of a group: name one with supersede")


def _default_holder() -> str:
    # A Pod's host name is its own name.
    user = None if "KUBERNETES_SERVICE_HOST" in os.environ else os.environ.get("USER")
    return (f"{user}@{socket.gethostname()}" if user else socket.gethostname())[:253]
