"""OpenTelemetry metrics. It needs the extra `otel`.

```python
client = dlock.Client(observer=dlock.otel.Metrics())
```
"""

from opentelemetry import metrics

from ._errors import LockLost
from ._events import Event

__all__ = ["Metrics"]

# The default buckets suit milliseconds.
_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600]


class Metrics:
    """An observer. No attribute has a lock's name, since there may be millions."""

    def __init__(self, meter_provider: metrics.MeterProvider | None = None) -> None:
        """Without a provider it uses the global one."""
        meter = metrics.get_meter("dlock", meter_provider=meter_provider)
        self._waiting = meter.create_up_down_counter("dlock.waiting", "{lock}", "Locks that are waited for")
        self._held = meter.create_up_down_counter("dlock.held", "{lock}", "Holds that have not been ended")
        self._lost = meter.create_counter("dlock.lost", "{lock}", "Holds that were lost")
        self._wait, self._hold = (
            meter.create_histogram(name, "s", about, explicit_bucket_boundaries_advisory=_BUCKETS)
            for name, about in [("dlock.wait.duration", "Length of waits"), ("dlock.hold.duration", "Length of holds")]
        )

    def __call__(self, event: Event) -> None:
        match event.kind:
            case "waiting":
                self._waiting.add(1)
            case "granted":
                self._end_wait(event, "granted")
                self._held.add(1)
            case "failed":
                self._end_wait(event, type(event.error).__name__.removeprefix("Lock") if event.error else "cancelled")
            case "lost" if isinstance(event.error, LockLost):
                self._lost.add(1, {"reason": event.error.reason})
            case "released":
                self._held.add(-1)
                self._hold.record(event.elapsed)

    def _end_wait(self, event: Event, outcome: str) -> None:
        self._waiting.add(-1)
        self._wait.record(event.elapsed, {"outcome": outcome})
