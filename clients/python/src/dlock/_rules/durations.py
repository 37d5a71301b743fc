"""Times and lengths of time in nanoseconds, and the text in which claims store them."""

import math
import re
from datetime import datetime
from fractions import Fraction

from .._errors import Invalid

# A whole number, or one of the two infinities below.
Time = float

NEVER: Time = math.inf
LONG_AGO: Time = -math.inf
MILLISECOND = 10**6
SECOND = 10**9
LONGEST = 720 * 3600 * SECOND

_UNITS = {"h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": MILLISECOND}
_FINER_UNITS = {"us": 1000, "\u00b5s": 1000, "\u03bcs": 1000, "ns": 1}
_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ns|[u\u00b5\u03bc]s|ms|s|m|h)")
_DURATION = re.compile(rf"\+?(0|({_PART.pattern})+)")


def share(length: Time, parts: int) -> Time:
    return length if length == NEVER else length // parts


def next_timer(now: Time, *timers: Time) -> Time:
    """The first of the timers that still runs."""
    return min((moment for moment in timers if moment > now), default=NEVER)


def write(length: Time) -> str:
    """Rounds up to whole milliseconds, and writes `10m` rather than `600s`."""
    if not 0 <= length <= LONGEST:
        raise Invalid(f"{length / SECOND:g} s is out of range: write 0 to 720h")
    left, text = -(-int(length) // MILLISECOND) * MILLISECOND, ""
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def read(text: str) -> Time:
    length = sum(int(Fraction(count) * (_UNITS | _FINER_UNITS)[unit]) for count, unit in _PART.findall(text))
    if not _DURATION.fullmatch(text) or length > LONGEST:
        raise Invalid(f"{text!r} is not a duration of up to 720h")
    return length


def write_ttl(ttl: Time) -> str:
    return "never" if ttl == NEVER else write(ttl)


def read_ttl(text: str) -> Time:
    return NEVER if text == "never" else read(text)


def timestamp(text: str) -> datetime:
    """Reads RFC 3339, of which Python 3.10 takes neither `Z` nor nanoseconds."""
    return datetime.fromisoformat(re.sub(r"\.\d+", lambda it: it[0].ljust(7, "0")[:7], text).replace("Z", "+00:00"))
