package dev.dlock.opentelemetry;

import dev.dlock.LockEvent;
import dev.dlock.LockLostException;
import dev.dlock.LockObserver;
import io.opentelemetry.api.OpenTelemetry;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.metrics.DoubleHistogram;
import io.opentelemetry.api.metrics.LongCounter;
import io.opentelemetry.api.metrics.LongUpDownCounter;
import io.opentelemetry.api.metrics.Meter;
import java.util.List;

/**
 * Reports to OpenTelemetry, which the application supplies: {@code dlock.waiting}, {@code dlock.held},
 * {@code dlock.wait.duration}, {@code dlock.hold.duration} and {@code dlock.lost}.
 */
public final class OpenTelemetryObserver implements LockObserver {
    private static final AttributeKey<String> OUTCOME = AttributeKey.stringKey("outcome");
    private static final AttributeKey<String> REASON = AttributeKey.stringKey("reason");
    /** The default buckets are meant for milliseconds. */
    private static final List<Double> BUCKETS =
            List.of(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0);

    private final LongUpDownCounter waiting;
    private final LongUpDownCounter held;
    private final DoubleHistogram waits;
    private final DoubleHistogram holds;
    private final LongCounter lost;

    /** Makes the instruments, in the scope {@code dlock}. */
    public OpenTelemetryObserver(OpenTelemetry openTelemetry) {
        Meter meter = openTelemetry.getMeter("dlock");
        waiting = meter.upDownCounterBuilder("dlock.waiting").build();
        held = meter.upDownCounterBuilder("dlock.held").build();
        waits = histogram(meter, "dlock.wait.duration");
        holds = histogram(meter, "dlock.hold.duration");
        lost = meter.counterBuilder("dlock.lost").build();
    }

    @Override
    public void on(LockEvent event) {
        double seconds = event.elapsed().toNanos() / 1e9;
        switch (event.kind()) {
            case WAITING -> waiting.add(1);
            case GRANTED, FAILED -> {
                waiting.add(-1);
                if (event.kind() == LockEvent.Kind.GRANTED) held.add(1);
                waits.record(seconds, Attributes.of(OUTCOME, event.outcome()));
            }
            case LOST -> lost.add(1, Attributes.of(REASON, ((LockLostException) event.error().orElseThrow()).reason()));
            default -> {
                held.add(-1);
                holds.record(seconds);
            }
        }
    }

    private static DoubleHistogram histogram(Meter meter, String name) {
        return meter.histogramBuilder(name).setUnit("s").setExplicitBucketBoundariesAdvice(BUCKETS).build();
    }
}
