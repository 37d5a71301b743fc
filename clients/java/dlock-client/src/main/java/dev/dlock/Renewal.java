package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.SECOND;

/** A renewal that a caller asked for, perhaps with a longer TTL, and waits to see counted. */
final class Renewal {
    private static final long SHORTEST_READ_PAUSE = 20 * MILLISECOND;
    private static final long LONGEST_READ_PAUSE = 500 * MILLISECOND;
    /** How long a denial is doubted. A restarting API server denies everything. */
    private static final long DENIAL_PATIENCE = 3 * SECOND;

    private final Tracker tracker;
    /** Null keeps the TTL. */
    private final Span ttl;
    private final long askedAt;
    /** Why it cannot be served, or null. */
    private final Problem refusal;
    private long readAt = NEVER;

    Renewal(Tracker tracker, Span ttl, long now) {
        this.tracker = tracker;
        this.ttl = ttl;
        this.askedAt = now;
        this.refusal = refusal();
        if (refusal == null) tracker.askForTtl(ttl);
    }

    long nextWake(long slack, long now) {
        return Time.nextTimer(now, readAt, askedAt + PATIENCE + slack);
    }

    /** The caller's answer, or null while there is none. */
    Action.Extended poll(long slack, long now) {
        if (refusal != null) return new Action.Extended(refusal);
        // The reply to an earlier renewal may have come meanwhile, and does not count.
        tracker.renewSince(askedAt);
        Action.Extended outcome = outcome(slack, now);
        if (outcome != null) {
            tracker.askForTtl(null);
        } else if (now >= readAt) {
            readAt = NEVER;
            tracker.readNow();
        } else if (readAt == NEVER && tracker.isCurrentAsOf(askedAt) && !tracker.hasCallsInFlight()) {
            readAt = now + Time.clamp(now - askedAt, SHORTEST_READ_PAUSE, LONGEST_READ_PAUSE);
        }
        return outcome;
    }

    private Problem refusal() {
        if (tracker.loss() != null) return tracker.loss();
        if (tracker.claim().isQueued()) return Problem.stillWaiting(tracker.claim());
        if (ttl == null || !tracker.ttl().outlasts(ttl)) return null;
        return Problem.invalid("the TTL of " + tracker.claim().name + " is " + tracker.ttl()
                + ", and cannot be shortened to " + ttl + ": name a longer one, or none");
    }

    private Action.Extended outcome(long slack, long now) {
        if (tracker.loss() != null) return new Action.Extended(tracker.loss());
        Claim claim = tracker.claim();
        boolean hasTtl = ttl == null || !ttl.outlasts(tracker.ttl())
                || claim.ttlAskedFor != null && !ttl.outlasts(claim.ttlAskedFor) && claim.isTtlCapped();
        if (hasTtl && tracker.window.start() >= askedAt && tracker.window.mayAct(now)) return new Action.Extended(null);
        if (now < askedAt + patience(slack)) return null;
        String what = hasTtl ? "renewal" : "longer TTL";
        return new Action.Extended(Problem.first(tracker.setback(), Problem.unavailable("the " + what + " of "
                + claim.name + " was not confirmed in time: check the operator and the lock's backend")));
    }

    private long patience(long slack) {
        if (tracker.failureKind() == Reply.Kind.REJECTED) return 0;
        return tracker.failureKind() == Reply.Kind.DENIED ? DENIAL_PATIENCE : PATIENCE + slack;
    }
}
