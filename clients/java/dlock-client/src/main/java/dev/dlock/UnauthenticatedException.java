package dev.dlock;

/** The API server does not accept the credentials. */
public final class UnauthenticatedException extends DlockException {
    private static final long serialVersionUID = 1;

    UnauthenticatedException(String message) {
        super(message);
    }
}
