package dev.dlock;

/** Why a lock was not acquired, kept or released. The message is one line with the cause and the next step. */
public abstract class DlockException extends RuntimeException {
    private static final long serialVersionUID = 1;

    DlockException(String message) {
        super(message);
    }

    /** The name that every client has for this kind of error, such as {@code Busy} or {@code Unavailable}. */
    public String kind() {
        return getClass().getSimpleName().replaceAll("^Lock|Exception$", "");
    }
}
