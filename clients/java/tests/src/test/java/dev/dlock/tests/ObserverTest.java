package dev.dlock.tests;

import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.newLockName;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.Hold;
import dev.dlock.LockEvent;
import dev.dlock.LockLostException;
import dev.dlock.LockObserver;
import dev.dlock.micrometer.MicrometerObserver;
import dev.dlock.opentelemetry.OpenTelemetryObserver;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.metrics.SdkMeterProvider;
import io.opentelemetry.sdk.metrics.data.HistogramPointData;
import io.opentelemetry.sdk.metrics.data.LongPointData;
import io.opentelemetry.sdk.metrics.data.MetricData;
import io.opentelemetry.sdk.testing.exporter.InMemoryMetricReader;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

/** The bindings, on the real libraries, and an observer that fails. */
class ObserverTest {
    private final String name = newLockName();

    @Test
    void micrometerCountsForAllItsObservers() throws Exception {
        var registry = new SimpleMeterRegistry();
        new MicrometerObserver(registry);
        Hold open = loseOneMissOneAndKeepOne(new MicrometerObserver(registry));
        assertEquals(0, registry.get("dlock.waiting").gauge().value());
        assertEquals(1, registry.get("dlock.held").gauge().value());
        assertEquals(2, registry.get("dlock.wait.duration").tag("outcome", "granted").timer().count());
        assertEquals(1, registry.get("dlock.wait.duration").tag("outcome", "Busy").timer().count());
        assertEquals(1, registry.get("dlock.hold.duration").timer().count());
        assertEquals(1, registry.get("dlock.lost").tag("reason", "Revoked").counter().count());
        open.close();
    }

    @Test
    void openTelemetryCounts() throws Exception {
        var reader = InMemoryMetricReader.create();
        var meters = SdkMeterProvider.builder().registerMetricReader(reader).build();
        var sdk = OpenTelemetrySdk.builder().setMeterProvider(meters).build();
        Hold open = loseOneMissOneAndKeepOne(new OpenTelemetryObserver(sdk));
        Set<String> seen = new HashSet<>();
        for (MetricData metric : reader.collectAllMetrics()) {
            for (var point : metric.getData().getPoints()) {
                long n = point instanceof LongPointData it ? it.getValue() : ((HistogramPointData) point).getCount();
                seen.add(metric.getName() + "/" + metric.getUnit() + new HashMap<>(point.getAttributes().asMap()) + n);
            }
        }
        assertEquals(Set.of("dlock.waiting/{}0", "dlock.held/{}1", "dlock.wait.duration/s{outcome=granted}2",
                "dlock.wait.duration/s{outcome=Busy}1", "dlock.hold.duration/s{}1", "dlock.lost/{reason=Revoked}1"),
                seen);
        open.close();
    }

    @Test
    void anObserverThatThrowsAnErrorHarmsNoHold() throws Exception {
        List<LockEvent.Kind> kinds = new CopyOnWriteArrayList<>();
        LockObserver broken = event -> {
            kinds.add(event.kind());
            throw new NoClassDefFoundError("thrown by a test");
        };
        try (DlockClient client = DlockClient.builder().observer(broken).connect();
                Hold hold = client.lock(name).acquire()) {
            assertTrue(hold.isValid());
        }
        assertEquals(List.of(LockEvent.Kind.WAITING, LockEvent.Kind.GRANTED, LockEvent.Kind.RELEASED), kinds);
        assertEquals(List.of(), claimsOn(name, ".metadata.name"));
    }

    private Hold loseOneMissOneAndKeepOne(LockObserver observer) throws Exception {
        DlockClient client = DlockClient.builder().observer(observer).connect();
        Hold lost = client.lock(name).acquire();
        assertEquals(Optional.empty(), client.lock(name).tryAcquire());
        Cluster.revoke(lost);
        assertThrows(LockLostException.class, lost::close);
        return client.lock(name).acquire();
    }
}
