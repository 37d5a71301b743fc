package dev.dlock;

import java.util.Optional;

/** The lock was not granted: it is taken or frozen, the wait timed out, or the claim was put out of the queue. */
public final class LockBusyException extends DlockException {
    private static final long serialVersionUID = 1;

    private final String reason;
    private final String holder;

    LockBusyException(String message, String reason, String holder) {
        super(message);
        this.reason = reason;
        this.holder = holder;
    }

    /** One word for programs, such as {@code Busy}, {@code TimedOut} or {@code Frozen}. */
    public String reason() {
        return reason;
    }

    /** Whether the request would wait for a hold that waits for it, such as that of the enclosing {@code dlock run}. */
    public boolean isDeadlock() {
        return "Deadlock".equals(reason);
    }

    /** Who has held it longest, if it is still held and the caller may read the lock. */
    public Optional<String> holder() {
        return Optional.ofNullable(holder);
    }
}
