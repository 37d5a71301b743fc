package dev.dlock;

import static dev.dlock.Time.NEVER;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * A held lock, renewed in the background until it is closed or lost. Any thread may use it.
 *
 * <p>Unlike a lock in memory, it can be lost while you have it. Check {@link #isValid} between the steps of long work,
 * or stop the work from {@link #onLoss}. What must never take a stale holder's write has to check the {@link #token}.
 */
public final class Hold implements AutoCloseable {
    final Caller caller;
    private final Lock extending = new ReentrantLock();

    Hold(Caller caller) {
        this.caller = caller;
    }

    /** The fencing token: above that of every earlier holder of this lock. */
    public long token() {
        return status().path("token").asLong();
    }

    /** The lowest number from 0 that no other holder had at the grant, so that a semaphore can hand out N things. */
    public int slot() {
        return status().path("slot").asInt();
    }

    /** The name of its item, if the lock is a pool. */
    public Optional<String> item() {
        return Optional.ofNullable(status().path("item").textValue());
    }

    /** That item's data, as it was at the grant. */
    public Map<String, String> itemData() {
        return status().path("itemData").properties().stream()
                .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, entry -> entry.getValue().asText()));
    }

    /** The name of its LockClaim, as {@code kubectl get lc} shows it. */
    public String claim() {
        return caller.claim().name;
    }

    /** Whether the lock is still held. It reads the clock and makes no request. Once false, it stays so. */
    public boolean isValid() {
        return caller.currentLoss() == null;
    }

    /** How long the hold lasts if no more renewals get through: zero once invalid, empty if it does not expire. */
    public Optional<Duration> validFor() {
        return Optional.of(caller.validFor()).filter(nanos -> nanos != NEVER).map(Duration::ofNanos);
    }

    /**
     * Calls back once if the hold is revoked, deleted or out of time before it is closed, or has been already. The
     * callback runs on a thread of its own, so it may block.
     */
    public void onLoss(Consumer<? super LockLostException> callback) {
        callBack(caller.loss, callback);
    }

    /**
     * Renews with a longer TTL, and waits until that counts. The lock's {@code maxHold} caps it.
     *
     * @throws InvalidException if it is shorter than the TTL in force, or above 720 hours
     * @throws LockLostException if the hold has ended
     * @throws UnavailableException if no operator confirms it within 8 s; the hold then goes on
     */
    public void extendTtl(Duration ttl) {
        Span longer = Span.ofTtl(ttl);
        extending.lock();
        try {
            Problem.raise(Await.uninterruptibly(caller.extendTtl(longer)));
        } finally {
            extending.unlock();
        }
    }

    /**
     * Reports that the work of {@link LockRequest#once} succeeded, and waits until its key is recorded, which ends the
     * hold. Any other end records nothing. After any exception the work may run again.
     *
     * @throws LockLostException if the hold had ended, so that the work may have been cut short
     * @throws UnavailableException if the cluster takes no report within 8 s; the attempts go on for a minute in all
     * @throws InvalidException if the request had no key; the lock is released
     */
    public Receipt done() {
        return ending().done();
    }

    /**
     * Ends the hold with its work unfinished. As after a crash, the lock stays taken for {@code recoveryDelay}, and
     * with manual recovery it stays taken until a person frees it. It throws as {@link #release} does.
     *
     * @param reason for people, who see its first 1,024 characters
     */
    public void abandon(String reason) {
        ending().abandon(reason);
    }

    /**
     * Stops renewing, and gives a short text with which one {@link DlockClient#takeOver} can go on with the hold, in
     * any process, before its TTL ends. It sends no request. This object turns invalid, and ending it does nothing.
     *
     * @throws LockLostException if the hold was lost, which releases it, or has been ended
     */
    public String handOver() {
        return ending().handOver();
    }

    /**
     * Releases the lock, and waits until the next in line can have it. If the hold's time has run out, the claim is
     * abandoned instead. If the hold was ended before, in any way, it does nothing.
     *
     * @throws LockLostException if the hold was lost, within half a second; the release goes on in the background
     * @throws UnavailableException if the cluster does not answer within 8 s; the release goes on in the background
     */
    public void release() {
        ending().release();
    }

    /**
     * As {@link #release}, but a release that fails is only logged, since the work has ended in time.
     *
     * @throws LockLostException if the hold was lost
     */
    @Override
    public void close() {
        ending().releaseOrWarn();
    }

    @Override
    public String toString() {
        return "Hold[" + Text.printable(caller.claim().spec.lock()) + ", token " + token() + ", claim " + claim() + "]";
    }

    void checkValid() {
        Problem.raise(caller.currentLoss());
    }

    Ending ending() {
        return new Ending(List.of(caller));
    }

    static void callBack(CompletableFuture<?> loss, Consumer<? super LockLostException> callback) {
        requireNonNull(callback, "callback");
        loss.thenApply(Problem.class::cast).thenAccept(problem ->
                Loop.BLOCKING.execute(() -> callback.accept((LockLostException) problem.toException())));
    }

    private JsonNode status() {
        return caller.claim().status;
    }
}
