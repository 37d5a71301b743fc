package dev.dlock;

import static dev.dlock.Time.MILLISECOND;

/** Pauses that double. */
final class Backoff {
    private static final long FIRST_PAUSE = 20 * MILLISECOND;

    private final int jitter;
    private int count;

    /** {@code jitter} is as in {@link Terms}. */
    Backoff(int jitter) {
        this.jitter = jitter;
    }

    long next(long longest) {
        long pause = Math.min(FIRST_PAUSE << count, longest / 2);
        count = Math.min(count + 1, 16);
        return pause + pause * jitter / 256;
    }

    void reset() {
        count = 0;
    }
}
