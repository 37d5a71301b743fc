"""Fair, fenced distributed locks on Kubernetes.

```python
client = dlock.Client()
with client.lock("order:42", ttl=30, timeout=10) as hold:
    save(order, fence=hold.token)
```
"""

from ._client import AsyncClient, Client
from ._decorators import current_hold
from ._errors import (
    AlreadyDone,
    Forbidden,
    Invalid,
    LockBusy,
    LockError,
    LockLost,
    Superseded,
    Unauthenticated,
    Unavailable,
)
from ._events import Event
from ._hold import AsyncHold, Grant, Hold
from ._options import Options
from ._report import Holder, LockReport, Waiter
from ._request import AsyncRequest, Request
from ._threading import Lock, RLock

__all__ = [
    "AlreadyDone",
    "AsyncClient",
    "AsyncHold",
    "AsyncRequest",
    "Client",
    "Event",
    "Forbidden",
    "Grant",
    "Hold",
    "Holder",
    "Invalid",
    "Lock",
    "LockBusy",
    "LockError",
    "LockLost",
    "LockReport",
    "Options",
    "RLock",
    "Request",
    "Superseded",
    "Unauthenticated",
    "Unavailable",
    "Waiter",
    "current_hold",
]

# Tracebacks and pickles name them by their public place.
for _name in __all__:
    globals()[_name].__module__ = __name__
