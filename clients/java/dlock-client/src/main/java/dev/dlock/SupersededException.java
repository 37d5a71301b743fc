package dev.dlock;

/** A newer claim of the same group took this one's place. Do not ask again: that would make this the newest. */
public final class SupersededException extends DlockException {
    private static final long serialVersionUID = 1;

    SupersededException(String message) {
        super(message);
    }
}
