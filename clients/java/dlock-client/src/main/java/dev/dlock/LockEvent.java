package dev.dlock;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * One step of one lock's request, for a {@link LockObserver}.
 *
 * @param lock the name, as the caller wrote it
 * @param namespace the lock's
 * @param token the fencing token, from the grant on
 * @param elapsed the wait for GRANTED and FAILED, and the hold for LOST and RELEASED
 * @param error for LOST, and for FAILED unless the caller was interrupted
 */
public record LockEvent(
        Kind kind, String lock, String namespace, OptionalLong token, Duration elapsed,
        Optional<DlockException> error) {
    /** WAITING, then FAILED or GRANTED. After GRANTED comes LOST at most once, then RELEASED. */
    public enum Kind { WAITING, GRANTED, FAILED, LOST, RELEASED }

    /** How a wait ended, in one word: {@code granted}, {@code cancelled} or the {@link DlockException#kind}. */
    public String outcome() {
        return token.isPresent() ? "granted" : error.map(DlockException::kind).orElse("cancelled");
    }
}
