"""JSON as the conformance suite reads it."""

import math


def describe_error(error):
    if error is None:
        return None
    return {
        "kind": type(error).__name__.removeprefix("Lock"),
        "message": str(error),
        "reason": getattr(error, "reason", None),
        "holder": getattr(error, "holder", None),
    }


def without_nulls(value):
    """A timer that is not set counts as a null."""
    if isinstance(value, dict):
        return {key: without_nulls(it) for key, it in value.items() if it is not None and it != math.inf}
    return [without_nulls(it) for it in value] if isinstance(value, list | tuple) else value
