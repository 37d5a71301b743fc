package dev.dlock;

/** The caller lacks a right, or the lock does not allow the caller's namespace. */
public final class ForbiddenException extends DlockException {
    private static final long serialVersionUID = 1;

    ForbiddenException(String message) {
        super(message);
    }
}
