package dev.dlock;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * Who holds a lock and who waits for it, from {@link DlockClient#inspect}.
 *
 * @param phase {@code Free}, {@code Held}, or {@code Blocked}: it has no live holder and still cannot be taken
 * @param permits 1 for a mutex, N for a semaphore, 0 if it is closed
 * @param token the last fencing token that was granted
 * @param message how the lock stands and, if it needs a person, what to do
 * @param holders oldest first
 * @param queue the waiters of the client's namespace; the first is served first
 */
public record LockReport(
        String lock, String namespace, String phase, int permits, OptionalLong token, Optional<String> message,
        List<Holder> holders, List<Waiter> queue) {
    /**
     * A claim that has a permit.
     *
     * @param mode {@code Exclusive} or {@code Shared}
     * @param revoked why it must stop, if it must
     * @param ended how the hold ended, if it has ended and still keeps its permit
     */
    public record Holder(
            String claim, String namespace, String holder, Optional<String> note, String mode, int permits,
            Optional<String> item, long token, int slot, Instant acquiredAt, Optional<String> revoked,
            Optional<String> ended) {}

    /**
     * A claim in the queue.
     *
     * @param since when it asked
     * @param reason why it waits, such as {@code Queued}; empty until an operator has seen it
     */
    public record Waiter(
            String claim, String namespace, String holder, Optional<String> note, String mode, int permits,
            Optional<String> item, int priority, Instant since, String reason) {}
}
