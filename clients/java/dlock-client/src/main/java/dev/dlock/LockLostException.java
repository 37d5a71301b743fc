package dev.dlock;

/** The hold has ended, or must end. Stop using what the lock protects. */
public final class LockLostException extends DlockException {
    private static final long serialVersionUID = 1;

    private final String reason;

    LockLostException(String message, String reason) {
        super(message);
        this.reason = reason;
    }

    /** One word for programs, such as {@code Revoked}, {@code Gone} or {@code DeadlinePassed}. */
    public String reason() {
        return reason;
    }
}
