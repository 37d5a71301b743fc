package dev.dlock;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Several held locks, from {@link DlockClient#acquireAll}. The loss of one is the loss of all. */
public final class Holds implements AutoCloseable {
    private final List<Caller> callers;
    private final List<Hold> holds;

    Holds(List<Caller> callers) {
        this.callers = callers;
        this.holds = callers.stream().map(Hold::new).toList();
    }

    /** Each lock's hold, in the order in which they were named. A hold speaks only of its own lock. */
    public List<Hold> list() {
        return holds;
    }

    /** Whether all are still held. It reads the clock and makes no request. */
    public boolean isValid() {
        return holds.stream().allMatch(Hold::isValid);
    }

    /** How long all last if no more renewals get through: zero once one is invalid, empty if none expires. */
    public Optional<Duration> validFor() {
        return holds.stream().flatMap(hold -> hold.validFor().stream()).min(Comparator.naturalOrder());
    }

    /** As {@link Hold#onLoss}, for the first loss of any. */
    public void onLoss(Consumer<? super LockLostException> callback) {
        var losses = callers.stream().map(caller -> caller.loss).toArray(CompletableFuture<?>[]::new);
        Hold.callBack(CompletableFuture.anyOf(losses), callback);
    }

    /** As {@link Hold#done} for each lock that has a key, and releases the others. After a loss it reports nothing. */
    public Receipt done() {
        return new Ending(callers).done();
    }

    /** As {@link Hold#abandon}, for all. */
    public void abandon(String reason) {
        new Ending(callers).abandon(reason);
    }

    /**
     * As {@link Hold#handOver}.
     *
     * @throws InvalidException if these are several locks; they stay held
     */
    public String handOver() {
        Checks.require(holds.size() == 1, "several locks cannot be handed over as one: take each by itself");
        return holds.get(0).handOver();
    }

    /** As {@link Hold#release}, for all. If the time of one has run out, all are abandoned. */
    public void release() {
        new Ending(callers).release();
    }

    /** As {@link Hold#close}, for all. */
    @Override
    public void close() {
        new Ending(callers).releaseOrWarn();
    }

    @Override
    public String toString() {
        return holds.toString();
    }
}
