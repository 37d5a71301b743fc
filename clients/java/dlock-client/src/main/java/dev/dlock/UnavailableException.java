package dev.dlock;

/** The cluster, dlock's resources, its operator or the lock's backend is missing or does not answer. */
public final class UnavailableException extends DlockException {
    private static final long serialVersionUID = 1;

    UnavailableException(String message) {
        super(message);
    }
}
