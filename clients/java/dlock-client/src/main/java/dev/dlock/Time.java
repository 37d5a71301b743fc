package dev.dlock;

/** Moments and lengths of time, as nanoseconds, and the protocol's patience. No moment is negative. */
final class Time {
    /** A timer that is not set, or a length that has no end. */
    static final long NEVER = Long.MAX_VALUE;
    /** Something that has not happened yet. It is less than every moment. */
    static final long NONE = -1;

    static final long MILLISECOND = 1_000_000;
    static final long SECOND = 1000 * MILLISECOND;

    /** How long a caller is kept waiting by a cluster or an operator that does not answer. */
    static final long PATIENCE = 8 * SECOND;
    /** The time-out of one request. */
    static final long ATTEMPT = 5 * SECOND;
    /** How long the clean-up of a claim goes on after its caller has had an answer. */
    static final long PERSISTENCE = 60 * SECOND;
    /** A waiter must renew within its TTL or this, whichever is less. */
    static final long WAITER_TTL = 30 * SECOND;

    private Time() {}

    /** The sum, for values that may be {@link #NEVER}. */
    static long after(long moment, long length) {
        return moment == NEVER || length == NEVER ? NEVER : moment + length;
    }

    static long clamp(long value, long least, long most) {
        return Math.max(least, Math.min(value, most));
    }

    /** The first of these timers that still runs. */
    static long nextTimer(long now, long... timers) {
        long next = NEVER;
        for (long timer : timers) {
            if (timer > now) next = Math.min(next, timer);
        }
        return next;
    }
}
