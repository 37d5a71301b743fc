package dev.dlock;

/** The request cannot be served as written, or its client is closed. Trying again will not help. */
public final class InvalidException extends DlockException {
    private static final long serialVersionUID = 1;

    InvalidException(String message) {
        super(message);
    }
}
