package dev.dlock;

import java.time.Instant;
import java.util.Optional;

/** The lock was not granted, because the work of the request's key has succeeded before. Go on without doing it. */
public final class AlreadyDoneException extends DlockException {
    private static final long serialVersionUID = 1;

    private final String holder;
    private final Instant at;

    AlreadyDoneException(String message, String holder, Instant at) {
        super(message);
        this.holder = holder;
        this.at = at;
    }

    /** Who did the work. Empty only if a newer operator says it in other words. */
    public Optional<String> holder() {
        return Optional.ofNullable(holder);
    }

    /** When that was recorded, to the second, on the operator's clock. */
    public Optional<Instant> at() {
        return Optional.ofNullable(at);
    }
}
