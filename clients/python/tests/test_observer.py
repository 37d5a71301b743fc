import asyncio
import sys

import pytest
from cluster import PATIENCE, revoke
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import dlock
import dlock.otel


def test_an_observer_that_fails_harms_no_hold_and_a_loss_is_logged_once(name, caplog):
    with dlock.Client(observer=sys.exit) as client, pytest.raises(KeyError), client.lock(name) as hold:
        revoke(hold)
        hold.wait_lost(PATIENCE)
        raise KeyError
    logged = [record.getMessage() for record in caplog.records]
    assert sum("the observer failed" in it for it in logged) == 4 and sum("maintenance" in it for it in logged) == 1


def test_an_observer_that_would_never_run_is_refused():
    async def observe(event):
        pass

    with pytest.raises(TypeError, match="plain function"):
        dlock.AsyncClient(observer=observe)


def test_opentelemetry_counts_waits_holds_and_losses(name):
    reader = InMemoryMetricReader()

    def measured():
        metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        points = [(metric.name, point) for metric in metrics for point in metric.data.data_points]
        return {(name, *it.attributes.values()): it.count if "duration" in name else it.value for name, it in points}

    async def main():
        async with dlock.AsyncClient(observer=dlock.otel.Metrics(MeterProvider([reader]))) as client:
            hold = await client.lock(name).acquire()
            waiter = asyncio.create_task(client.lock(name).acquire())
            with pytest.raises(dlock.LockBusy):
                await client.try_lock(name).acquire()
            assert (measured()["dlock.waiting",], measured()["dlock.held",]) == (1, 1)
            waiter.cancel()
            await asyncio.wait([waiter])
            revoke(hold)
            await hold.wait_lost()
            with pytest.raises(dlock.LockLost):
                await hold.release()

    asyncio.run(main())
    waits = {("dlock.wait.duration", outcome): 1 for outcome in ["granted", "Busy", "cancelled"]}
    ends = {("dlock.waiting",): 0, ("dlock.held",): 0, ("dlock.hold.duration",): 1, ("dlock.lost", "Revoked"): 1}
    assert measured() == waits | ends
