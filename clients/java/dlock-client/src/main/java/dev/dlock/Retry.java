package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.SECOND;

/** Attempts at a request, one at a time and for a limited time. */
final class Retry {
    private static final long SHORTEST_TIMEOUT = 500 * MILLISECOND;
    private static final long LONGEST_TIMEOUT = 30 * SECOND;
    /** The patience with a server that has never answered and takes no connection. */
    private static final long FIRST_CONTACT_PATIENCE = SECOND;

    private final long began;
    private final long patience;
    private final long denialPatience;
    private final Backoff backoff;
    private boolean isFirstContact;
    private long nextAt;

    Retry(long now, long patience, long denialPatience, int jitter) {
        this.began = now;
        this.patience = patience;
        this.denialPatience = denialPatience;
        this.backoff = new Backoff(jitter);
        this.nextAt = now;
    }

    /** The timer of the next attempt. It is not set while one is under way. */
    long nextAt() {
        return nextAt;
    }

    /** Begins the attempt that is due, and gives its time-out. Those grow, in case the server is only slow. */
    long begin(long now) {
        nextAt = NEVER;
        return Time.clamp(end() - now, SHORTEST_TIMEOUT, Math.min(ATTEMPT + now - began, LONGEST_TIMEOUT));
    }

    /** The attempt was answered, and the next one follows from that at once. */
    void goOn(long now) {
        nextAt = now;
    }

    /** Plans another attempt after a pause, or says that there is to be none. */
    boolean planAfter(Reply.Failure failure, long now) {
        isFirstContact = failure.isFirstContact();
        if (failure.kind() == Reply.Kind.REJECTED) return false;
        long end = switch (failure.kind()) {
            case DENIED -> began + denialPatience;
            case UNSERVED -> isFirstContact ? began + FIRST_CONTACT_PATIENCE : end();
            default -> end();
        };
        pause(now, failure.retryAfter());
        if (nextAt >= end) nextAt = NEVER;
        return nextAt != NEVER;
    }

    /** Plans the next attempt after this long, and a pause that grows. */
    void pause(long now, long least) {
        nextAt = now + least + backoff.next(Math.min(patience, 2 * PATIENCE) / 8);
    }

    private long end() {
        return began + (isFirstContact ? Math.min(patience, PATIENCE) : patience);
    }
}
