"""The holds that stay around a claim while it waits: those in DLOCK_CLAIM, and the earlier ones of its request."""

import os

from ._rules.claim import Claim, Json
from ._rules.names import is_object_name

_MOST = 32


def enclosing_names() -> list[str]:
    """Outermost first."""
    return [name for name in os.environ.get("DLOCK_CLAIM", "").split() if is_object_name(name)]


def enclosed(spec: Json, earlier: list[Claim]) -> Json:
    """The spec of a claim that is filed while these claims of the same request are held."""
    if names := enclosing_names() + [claim.name for claim in earlier]:
        spec = spec | {"enclosing": names[-_MOST:]}
    # The first claim that queued stands for the request. With no number, a later one would pass for newer than it is.
    if first := next((it for it in earlier if "supersede" in it.spec and "reenters" not in it.spec), None):
        first_only = ["preempt"] if "sequence" in spec else ["supersede", "preempt"]
        repeated = first_only if spec.get("supersede") == first.spec["supersede"] else []
        spec = {field: spec[field] for field in spec if field not in repeated} | {"follows": first.name}
    return spec
