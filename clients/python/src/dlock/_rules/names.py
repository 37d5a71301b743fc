"""From the text that names a lock to object names. This mapping is a stored format: never change it."""

import hashlib
import re

from .._errors import Invalid

_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_OBJECT_NAME = re.compile(rf"{_WORD}(\.{_WORD})*")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and bool(_OBJECT_NAME.fullmatch(text))


def is_namespace(text: str) -> bool:
    return len(text) <= 63 and bool(re.fullmatch(_WORD, text))


def lock_object_name(text: str) -> str:
    return text if is_object_name(text) else hashed_name(text, text)


def hashed_name(label: str, identity: str) -> str:
    """A valid object name that reads like `label` and is unique to `identity`."""
    slug = "-".join(re.findall("[A-Za-z0-9]+", label)).lower()[:38].rstrip("-")
    return f"{slug or 'lock'}-{hashlib.sha256(identity.encode()).hexdigest()[:24]}"


def is_hashed_from(name: str, label: str) -> bool:
    """Whether `hashed_name` could have given this name for this label."""
    return bool(re.fullmatch(hashed_name(label, "")[:-24] + "[0-9a-f]{24}", name))


def check_text(what: str, text: object, most_bytes: int) -> str:
    if not isinstance(text, str):
        raise Invalid(f"{what} is of type {type(text).__name__}: pass a str")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Invalid(f"{what} has bytes that are not UTF-8: decode it first") from None
    if size == 0:
        raise Invalid(f"{what} is empty, as from an unset variable: write 1 to {most_bytes} bytes of text")
    if size > most_bytes:
        raise Invalid(f"{what} has {size} bytes: shorten it to at most {most_bytes}")
    return text


def check_name(what: str, text: object, most_bytes: int) -> str:
    name = check_text(what, text, most_bytes)
    if control := _CONTROL.search(name):
        raise Invalid(f"{what} contains the control character {control[0]!r}: remove it")
    return name


def check_lock_name(text: object) -> str:
    return check_name("the lock name", text, 512)


def check_namespace(name: str) -> str:
    if not is_namespace(name):
        raise Invalid(f"bad namespace {name!r}: write up to 63 lower-case letters, digits and '-'")
    return name
