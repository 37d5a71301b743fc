package dev.dlock.micrometer;

import dev.dlock.LockEvent;
import dev.dlock.LockLostException;
import dev.dlock.LockObserver;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Reports to Micrometer, which the application supplies: the gauges {@code dlock.waiting} and {@code dlock.held}, the
 * timers {@code dlock.wait.duration} and {@code dlock.hold.duration}, and the counter {@code dlock.lost}.
 */
public final class MicrometerObserver implements LockObserver {
    private record Gauges(AtomicLong waiting, AtomicLong held) {}

    /** A registry keeps only the first gauge of a name, so its observers share that. */
    private static final Map<MeterRegistry, Gauges> GAUGES = Collections.synchronizedMap(new WeakHashMap<>());

    private final MeterRegistry registry;
    private final Gauges gauges;

    /** Registers the gauges. */
    public MicrometerObserver(MeterRegistry registry) {
        this.registry = registry;
        this.gauges = GAUGES.computeIfAbsent(registry, it -> new Gauges(
                it.gauge("dlock.waiting", new AtomicLong()), it.gauge("dlock.held", new AtomicLong())));
    }

    @Override
    public void on(LockEvent event) {
        switch (event.kind()) {
            case WAITING -> gauges.waiting.incrementAndGet();
            case GRANTED, FAILED -> {
                gauges.waiting.decrementAndGet();
                if (event.kind() == LockEvent.Kind.GRANTED) gauges.held.incrementAndGet();
                registry.timer("dlock.wait.duration", "outcome", event.outcome()).record(event.elapsed());
            }
            case LOST -> {
                var loss = (LockLostException) event.error().orElseThrow();
                registry.counter("dlock.lost", "reason", loss.reason()).increment();
            }
            default -> {
                gauges.held.decrementAndGet();
                registry.timer("dlock.hold.duration").record(event.elapsed());
            }
        }
    }
}
