package dev.dlock;

import dev.dlock.LockEvent.Kind;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/** Tells the observer of one lock's request: each event once, and in order. Use it only on the loop. */
final class Story {
    private final LockObserver observer;
    private final String lock;
    private final String namespace;
    private OptionalLong token = OptionalLong.empty();
    private Kind last;
    /** When the wait began, and later the hold. */
    private long since;

    /** The observer may be null. */
    Story(LockObserver observer, String lock, String namespace) {
        this.observer = observer;
        this.lock = lock;
        this.namespace = namespace;
    }

    void waiting(long began) {
        since = began;
        tell(Kind.WAITING, null);
    }

    void granted(long grantedToken) {
        if (last != Kind.WAITING) return;
        token = OptionalLong.of(grantedToken);
        tell(Kind.GRANTED, null);
        since = Loop.now();
    }

    /** The error is null if the caller gave up. */
    void failed(DlockException error) {
        if (last == Kind.WAITING) tell(Kind.FAILED, error);
    }

    void lost(Problem loss, boolean isExpected) {
        if (last != Kind.GRANTED) return;
        if (!isExpected) Loop.LOG.log(Level.WARNING, loss.message());
        tell(Kind.LOST, loss.toException());
    }

    /** The caller has given its last word. */
    void ended() {
        failed(null);
        if (last == Kind.GRANTED || last == Kind.LOST) tell(Kind.RELEASED, null);
    }

    private void tell(Kind kind, DlockException error) {
        last = kind;
        if (observer == null) return;
        Duration elapsed = Duration.ofNanos(kind == Kind.WAITING ? 0 : Loop.now() - since);
        try {
            observer.on(new LockEvent(kind, lock, namespace, token, elapsed, Optional.ofNullable(error)));
        } catch (Throwable failure) {
            Loop.LOG.log(Level.WARNING, "the lock observer failed", failure);
        }
    }
}
