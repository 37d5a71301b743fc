package dev.dlock;

import static dev.dlock.Time.NEVER;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.function.Consumer;

/**
 * A request for a lock, from {@link DlockClient#lock}. It is immutable: each option gives a new request, and any thread
 * may use one any number of times. A bad option throws {@link InvalidException} before anything is sent.
 */
public final class LockRequest {
    /**
     * Work that runs under a hold.
     *
     * @param <E> what it throws if it fails
     */
    @FunctionalInterface
    public interface Work<E extends Exception> {
        /** Returning means that the work succeeded. */
        void run(Hold hold) throws E;
    }

    private final Session session;
    private final Spec spec;
    private final boolean isRenewed;

    LockRequest(Session session, Spec spec, boolean isRenewed) {
        this.session = session;
        this.spec = spec;
        this.isRenewed = isRenewed;
    }

    /**
     * How long the hold outlives its last renewal, from 1 s to 720 h: what a crash of this process costs the next in
     * line. Default: the lock's, which is 30 s unless its policy says otherwise.
     */
    public LockRequest ttl(Duration ttl) {
        return with("ttl", Span.ofTtl(ttl).text());
    }

    /** The hold never expires. After a crash it stays until someone deletes the claim. */
    public LockRequest noExpiry() {
        return with("ttl", Span.ENDLESS.text());
    }

    /**
     * The hold is not renewed in the background, so it is lost one TTL after its grant even if this process lives on.
     * {@link Hold#extendTtl} still renews it.
     */
    public LockRequest withoutRenewal() {
        return new LockRequest(session, spec, false);
    }

    /** Gives up with {@link LockBusyException} after waiting this long, at most 720 h. Default: no limit. */
    public LockRequest timeout(Duration timeout) {
        return new LockRequest(session, spec.withWaitTimeout(timeout), isRenewed);
    }

    /** Holds together with other shared holders and never beside an exclusive one, like a read lock. */
    public LockRequest shared() {
        return with("mode", "Shared");
    }

    /** How many of a semaphore's permits to take, from 1 (the default) to 1,000. */
    public LockRequest permits(int permits) {
        return with(json -> json.put("permits", Checks.permits(permits)));
    }

    /** Higher priorities are served first, equal ones in order of arrival. Default: 0. */
    public LockRequest priority(int priority) {
        return with(json -> json.put("priority", priority));
    }

    /** Keeps the lock taken this long after the grant, even if it is released sooner. */
    public LockRequest minHold(Duration minHold) {
        return with("minHold", Span.of("minHold", minHold).text());
    }

    /** Who asks, for people. Equal names never share a lock. Default: the Pod's name, or {@code user@host}. */
    public LockRequest holder(String holder) {
        return with("holder", Checks.label("holder", holder, Checks.MAX_HOLDER_CHARACTERS));
    }

    /** Why the lock is held, for people. */
    public LockRequest note(String note) {
        return with("note", Checks.label("note", note, Checks.MAX_NOTE_CHARACTERS));
    }

    /** The lock's namespace, if it is not the client's. That lock must exist and allow the client's namespace. */
    public LockRequest lockNamespace(String namespace) {
        return with("lockNamespace", Checks.namespace("lock namespace", namespace));
    }

    /** If the hold expires or is abandoned, the lock stays taken until a person deletes the claim. */
    public LockRequest manualRecovery() {
        return with("recovery", "Manual");
    }

    /**
     * Enters a hold on the same lock: granted at once, with its token. The lock is free when both have ended. To enter
     * a shared hold, also call {@link #shared}.
     */
    public LockRequest reenter(Hold outer) {
        Claim claim = outer.caller.claim();
        Checks.require(claim.namespace.equals(session.requests.namespace),
                "the hold to re-enter is in the namespace " + claim.namespace + ": use a client for that one");
        return with(json -> {
            json.putObject("reenters").put("name", claim.name).put("uid", claim.uid);
            JsonNode lockNamespace = claim.spec.json().get("lockNamespace");
            if (lockNamespace != null) json.putIfAbsent("lockNamespace", lockNamespace);
        });
    }

    /**
     * Under {@code dlock run}, enters that run's hold if it is on this lock, as a nested run does. Without this, such a
     * request fails with the reason {@code Deadlock}. It fails with {@link LockLostException} if that hold has ended.
     */
    public LockRequest reenterEnclosing() {
        return with(json -> json.put(FilingCall.REENTER_ENCLOSING, true));
    }

    /**
     * Asks for the lock only if the work of this key, 1 to 253 bytes of text, has not succeeded yet. Otherwise the
     * request fails with {@link AlreadyDoneException}. The lock must be a mutex. Report success with {@link Hold#done},
     * or let {@link #runOnce} do all of that.
     */
    public LockRequest once(String key) {
        return with("once", Checks.key("the key of once", key));
    }

    /**
     * With {@link #once} or {@link #runOnce}: lets the key lapse this long after the work succeeded, from 1 s to 720 h.
     * The work may then run again. Default: the key is kept until a person has it forgotten.
     */
    public LockRequest rememberFor(Duration length) {
        Checks.require(requireNonNull(length, "rememberFor").toSeconds() >= 1,
                "rememberFor: " + length + " is too short: write 1s to 720h");
        return with("rememberFor", Span.of("rememberFor", length).text());
    }

    /**
     * Newest wins. Each earlier waiter of this group, 1 to 253 bytes of text, fails with {@link SupersededException},
     * as this request does if a newer one comes while it waits.
     */
    public LockRequest supersede(String group) {
        return with("supersede", Checks.key("the group of supersede", group));
    }

    /**
     * With {@link #supersede}: the request's place in its group, such as a pipeline's number, from 0 to 2^53 - 1. It
     * fails with {@link SupersededException} if a higher number waits, holds or has held. An equal number runs again.
     */
    public LockRequest sequence(long number) {
        return with(json -> json.put("sequence", Checks.sequence(number)));
    }

    /**
     * Passes every freeze of the lock, and still waits for its holders. The history shows the caller's name and the
     * reason. Without the role {@code dlock-admin} in the lock's namespace, it fails with {@link ForbiddenException}.
     */
    public LockRequest overrideFreeze(String reason) {
        Checks.require(!requireNonNull(reason, "overrideFreeze").isBlank(),
                "overrideFreeze needs a reason: write a few words for the history");
        return with("overrideFreeze", Checks.label("overrideFreeze", reason, Checks.MAX_NOTE_CHARACTERS));
    }

    /** With {@link #supersede}: also revokes the group's older holders, and waits until they stop. */
    public LockRequest preempt() {
        return with(json -> json.put("preempt", true));
    }

    /** Asks a pool for this item. Default: any that is free, which {@link Hold#item} then names. */
    public LockRequest item(String name) {
        return with("item", Checks.item(name));
    }

    /**
     * Waits in line for the lock, which is made if it is missing.
     *
     * @throws InterruptedException after leaving the queue, or giving back a grant that came meanwhile
     * @throws DlockException as its subclasses say
     */
    public Hold acquire() throws InterruptedException {
        return new Hold(InOrder.acquire(session, List.of(this), NEVER).get(0));
    }

    /**
     * As {@link #acquire}, but empty if the lock is busy. Without a {@link #timeout} it does not wait: it takes the
     * lock if that is free and nobody waits for it. A deadlock still throws, since no later try could succeed.
     */
    public Optional<Hold> tryAcquire() throws InterruptedException {
        try {
            return Optional.of((spec.has("waitTimeout") ? this : timeout(Duration.ZERO)).acquire());
        } catch (LockBusyException busy) {
            if (busy.isDeadlock()) throw busy;
            return Optional.empty();
        }
    }

    /**
     * Runs the work under the lock, unless the work of this key has succeeded before. If it returns while the lock is
     * held, the key is recorded. If it throws, the lock is released and the next in line tries. A report that fails is
     * only logged, since an exception would have the caller repeat work that succeeded.
     *
     * @return false if the key was done already
     * @throws LockLostException if the hold was lost before the work returned
     * @throws InterruptedException also if the work returns with the thread's interrupt flag set; no key is recorded
     */
    public <E extends Exception> boolean runOnce(String key, Work<E> work) throws E, InterruptedException {
        requireNonNull(work, "work");
        Hold hold;
        try {
            hold = once(key).acquire();
        } catch (AlreadyDoneException done) {
            return false;
        }
        try (hold) {
            work.run(hold);
            // The work may have ended the hold itself.
            if (hold.caller.hasLetGo()) return true;
            if (Thread.interrupted()) throw new InterruptedException("the work was interrupted, so it is not recorded");
            hold.ending().doneOrWarn();
        }
        return true;
    }

    /** This request as a {@link Lock}, whose methods say how long to wait. It rejects a time-out, once and reenter. */
    public FencedLock asLock() {
        Checks.combination(spec);
        Checks.require(!spec.has("waitTimeout"), "a Lock has no time-out of its own: call tryLock(time, unit)");
        Checks.require(!spec.has("once") && !spec.has("reenters"), "a Lock cannot take once or reenter: call acquire");
        return new FencedLock(this);
    }

    /** This request as a {@link ReadWriteLock}: {@link #asLock}, shared and exclusive. */
    public FencedReadWriteLock asReadWriteLock() {
        return new FencedReadWriteLock(shared().asLock(), with("mode", "Exclusive").asLock());
    }

    Hold acquireUninterruptibly() {
        Caller caller = session.ask(Enclosing.around(spec, List.of()), isRenewed);
        try {
            Problem.raise(Await.uninterruptibly(caller.outcome));
            return new Hold(caller);
        } catch (Throwable failure) {
            session.withdraw(List.of(caller));
            throw failure;
        }
    }

    Session session() {
        return session;
    }

    Spec spec() {
        return spec;
    }

    boolean isRenewed() {
        return isRenewed;
    }

    /** Names its lock. The space sorts before all that a namespace can have, so this sorts by namespace first. */
    String lockObject() {
        return spec.lockNamespace(session.requests.namespace) + " " + Names.lockObject(spec.lock());
    }

    private LockRequest with(String field, String text) {
        return with(json -> json.put(field, text));
    }

    private LockRequest with(Consumer<ObjectNode> change) {
        return new LockRequest(session, spec.with(change), isRenewed);
    }
}
