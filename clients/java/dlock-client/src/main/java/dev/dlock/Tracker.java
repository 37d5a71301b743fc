package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;

import java.util.List;

/** Keeping one claim renewed, and its state known. */
final class Tracker {
    /** Two renewals can fail before the time is up. */
    private static final int RENEWALS_PER_TTL = 3;
    /** A holder's calls under way at once. */
    private static final int MOST_CALLS = 4;

    /** Calls have failed, and none has been answered since. */
    record Outage(long since, Reply.Failure last, long retryAt) {}

    final Window window = new Window();
    final Terms terms;
    private final Backoff backoff;
    /** The newest version seen. */
    private Claim claim;
    private boolean isGone;
    /** When the last write that was answered was sent. NONE asks for a renewal at once. */
    private long lastWrite = NONE;
    /** When the last call that was answered was sent. */
    private long lastContact;
    private long lastCall;
    private int callsInFlight;
    private boolean wantsRead;
    private Span wantsTtl;
    /** The version on which a swap last lost. */
    private long lostSwap = NONE;
    private boolean hasReadSinceLostSwap;
    private Outage outage;

    /** {@code written} is when this contender sent the write that the claim answers, or NONE. */
    Tracker(Terms terms, Claim claim, long written, long now) {
        this.terms = terms;
        this.claim = claim;
        this.lastContact = written == NONE ? now : written;
        this.backoff = new Backoff(terms.jitter());
        learn(claim, written);
    }

    Claim claim() {
        return claim;
    }

    boolean isGone() {
        return isGone;
    }

    /** Null unless calls fail. */
    Outage outage() {
        return outage;
    }

    /** Null unless calls fail. */
    Reply.Kind failureKind() {
        return outage == null ? null : outage.last.kind();
    }

    /** Why calls fail, or null. */
    Problem setback() {
        return outage == null ? null : outage.last.problem();
    }

    boolean hasCallsInFlight() {
        return callsInFlight > 0;
    }

    /** Whether a call that was sent at or after this moment has been answered. */
    boolean isCurrentAsOf(long moment) {
        return lastContact >= moment;
    }

    /** The TTL in force, or the best guess before the operator has said. */
    Span ttl() {
        if (claim.ttlInForce != null) return claim.ttlInForce;
        return claim.ttlAskedFor != null ? claim.ttlAskedFor : Span.DEFAULT_TTL;
    }

    /** Null if there is none. */
    Problem loss() {
        return Problem.first(Problem.lossOf(claim), isGone ? Problem.deleted(claim) : null);
    }

    void readNow() {
        wantsRead = true;
    }

    /** Renews at once, unless a renewal that was sent since this moment has been answered. */
    void renewSince(long moment) {
        if (lastWrite < moment) lastWrite = NONE;
    }

    /** Has renewals carry this TTL, or null, until the claim asks for it. Earlier failures say nothing about that. */
    void askForTtl(Span ttl) {
        wantsTtl = ttl;
        outage = null;
    }

    long nextCallAt() {
        long dueAt = wantsRead ? 0 : renewAt();
        long roomAt = hasCallsInFlight() ? Time.after(lastCall, secondTryAfter()) : 0;
        return Math.max(Math.max(dueAt, roomAt), outage == null ? 0 : outage.retryAt);
    }

    void poll(long now, List<Action> actions) {
        if (now < nextCallAt()) return;
        callsInFlight++;
        lastCall = now;
        long timeout = claim.isQueued() ? Math.max(interval(), ATTEMPT) : secondTryAfter() * MOST_CALLS;
        actions.add(new Action.Send(nextCall(now), timeout, claim.isQueued()));
    }

    void takeReply(Call call, long sent, Reply reply, long now) {
        callsInFlight--;
        if (reply instanceof Reply.Failure failure) {
            if (sent >= lastContact) takeFailure(call, sent, failure, now);
            return;
        }
        if (reply instanceof Reply.Found found && found.claim().uid.equals(claim.uid)) {
            // A lost swap is followed by a live read, whose version is lower if etcd was restored.
            if (isOutdated()) {
                hasReadSinceLostSwap = true;
                claim = found.claim();
            }
            learn(found.claim(), call instanceof Call.Renew || call instanceof Call.KeepPlace ? sent : NONE);
        } else {
            forget();
        }
        outage = null;
        wantsRead = false;
        lastContact = Math.max(lastContact, sent);
        backoff.reset();
    }

    /** Takes a version that a watch showed. {@code isDeleted} if that was its last. */
    void observe(Claim seen, boolean isDeleted) {
        if (!seen.uid.equals(claim.uid)) return;
        learn(seen, NONE);
        if (isDeleted) forget();
    }

    private Call nextCall(long now) {
        if (now < renewAt()) return Call.READ;
        boolean keepsMark = claim.isQueued() && claim.isUnacknowledged();
        if (!keepsMark) return new Call.Renew(claim.uid, ttlToSend());
        return isOutdated() ? Call.READ : new Call.KeepPlace(claim);
    }

    private boolean isOutdated() {
        return lostSwap == claim.version && !hasReadSinceLostSwap;
    }

    private long renewAt() {
        // Renewing a claim that has no phase yet would cost its place in the queue.
        boolean isLive = claim.phase == Claim.Phase.WAITING || claim.phase == Claim.Phase.HELD;
        if (!isLive || isGone || claim.spec.isDone()) return NEVER;
        if (lastWrite == NONE || ttlToSend() != null || claim.awaitsAcknowledgement()) return 0;
        return terms.isRenewed() || claim.isQueued() ? Time.after(lastWrite, interval()) : NEVER;
    }

    private Span ttlToSend() {
        boolean isNew = wantsTtl != null && wantsTtl.outlasts(ttl())
                && (claim.ttlAskedFor == null || wantsTtl.outlasts(claim.ttlAskedFor));
        return isNew ? wantsTtl : null;
    }

    private long interval() {
        long ttl = claim.isQueued() ? Math.min(ttl().nanos(), Time.WAITER_TTL) : ttl().nanos();
        return ttl == NEVER ? NEVER : ttl / RENEWALS_PER_TTL;
    }

    /**
     * A holder cannot tell a dead connection from a slow server, so it tries again and keeps listening too. Waiters
     * have less to lose, and may be many.
     */
    private long secondTryAfter() {
        return claim.isQueued() ? NEVER : Math.min(interval() / 2, ATTEMPT);
    }

    /** A restarting API server denies requests for a while, so no failure is the end. */
    private void takeFailure(Call call, long sent, Reply.Failure failure, long now) {
        if (failure.kind() == Reply.Kind.CONFLICT && call instanceof Call.KeepPlace swap
                && !(lostSwap == swap.claim().version && hasReadSinceLostSwap)) {
            lostSwap = swap.claim().version;
            hasReadSinceLostSwap = false;
            return;
        }
        // A longer pause than the interval would cost the lock, or the place in its queue.
        long interval = interval() == NEVER ? Time.WAITER_TTL : interval();
        long pause = Math.max(backoff.next(Math.min(interval / 4, ATTEMPT)), Math.min(failure.retryAfter(), interval));
        outage = new Outage(outage == null ? sent : outage.since, failure, now + pause);
    }

    private void learn(Claim seen, long written) {
        if (written == NONE) {
            window.saw(seen);
        } else {
            window.answered(written, seen);
            lastWrite = Math.max(lastWrite, written);
        }
        // An end counts at any version, since versions fall when etcd is restored.
        if (seen.version > claim.version || hasEnded(seen) && !hasEnded(claim)) claim = seen;
    }

    private void forget() {
        isGone = true;
        window.close();
    }

    private static boolean hasEnded(Claim claim) {
        return claim.isOver() || claim.hasEndedUncleanly();
    }
}
