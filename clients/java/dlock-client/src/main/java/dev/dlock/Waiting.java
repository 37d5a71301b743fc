package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.PERSISTENCE;
import static dev.dlock.Time.SECOND;
import static dev.dlock.Time.WAITER_TTL;

import java.util.List;

/** Waiting for the grant: when the work may begin, when to file again, and when to give up. */
final class Waiting {
    /** The time for the operator to enforce the time-out, then for a last read, then for a clean-up. */
    static final long LAST_TRY = SECOND;
    /** A hold that will not be renewed is topped up if this much of its TTL, or a tenth, is used. */
    private static final long TOP_UP_AFTER = SECOND;
    /** How long a waiter with no time-out sits out calls that fail. */
    private static final long OUTAGE = 600 * SECOND;

    /** Why waiting in the queue is of no use, or null. */
    Problem obstacle;
    private final Terms terms;
    private final long limit;
    private final Tracker tracker;
    private final long filed;
    /** When the claim was filed or granted, calls last failed, or the heartbeat was last asked for. */
    private long since;
    /** The newest heartbeat, or else the claim's creation. Both are on the API server's clock. */
    private String heartbeat;
    /** Why the claim has no phase although an operator may run, or null. */
    private Problem silence;
    /** When the claim was first seen Held with too little time left to begin. */
    private long grantedAt = NONE;
    private boolean wasAskedToAcknowledge;
    /** The acknowledgement has landed, or went unanswered. From then on, only a delete frees the lock. */
    private boolean mayBeAcknowledged;

    Waiting(Tracker tracker, long now) {
        this.tracker = tracker;
        terms = tracker.terms;
        limit = terms.spec().waitTimeout();
        heartbeat = tracker.claim().created;
        filed = now;
        since = now;
    }

    /** One that cannot be read does not show that no operator runs. */
    void takeHeartbeat(Reply reply) {
        String namespace = tracker.claim().namespace;
        if (tracker.claim().phase != Claim.Phase.NEW) return;
        if (reply instanceof Reply.Heartbeat beat && beat.at().compareTo(heartbeat) > 0) {
            heartbeat = beat.at();
            silence = Problem.busyOperator(namespace);
        } else if (reply instanceof Reply.Failure failure) {
            silence = Problem.unknownOperator(namespace, failure.problem());
        } else {
            obstacle = Problem.noOperator(namespace);
        }
    }

    long nextWake(long slack, long now) {
        return Time.nextTimer(now, lookAt(slack), due(slack), Time.after(due(slack), LAST_TRY + slack));
    }

    /** Gives Granted, FileAgain or Failed once the wait has ended. Until then it adds the calls that are due. */
    Action poll(long slack, long now, List<Action> actions) {
        Claim claim = tracker.claim();
        wasAskedToAcknowledge |= claim.isAskedToAcknowledge();
        mayBeAcknowledged |= wasAskedToAcknowledge
                && (tracker.failureKind() == Reply.Kind.UNANSWERED || !claim.isUnacknowledged());
        Action verdict = judgeClaim(claim, now);
        if (verdict == null) verdict = failed(judgeTime(claim, slack, now));
        if (verdict != null) return verdict;
        if (now >= lookAt(slack)) {
            since = now;
            // The watch may have stalled.
            tracker.readNow();
            actions.add(new Action.Send(new Call.Heartbeat(), ATTEMPT, false));
        }
        tracker.poll(now, actions);
        return null;
    }

    /** Whether a failure now could leave a hold that does not free itself. */
    boolean mayStrandHold() {
        return mayBeAcknowledged && tracker.loss() == null;
    }

    private Action judgeClaim(Claim claim, long now) {
        if (claim.phase == Claim.Phase.REFUSED) {
            return claim.reason().equals("NotAcknowledged") ? judgeLapse(now) : failed(Problem.refusalOf(claim));
        }
        // A person ended it on purpose.
        if (claim.spec.has("abandon")) return failed(tracker.loss());
        // If it was granted unseen and now blocks the lock, another claim would only wait behind it.
        boolean blocksLock = claim.wasGranted() && "Manual".equals(claim.spec.text("recovery"));
        if (claim.phase == Claim.Phase.EXPIRED && !blocksLock) return fileAgain();
        if (claim.phase == Claim.Phase.NEW || claim.phase == Claim.Phase.WAITING) {
            if (!tracker.isGone() && !claim.isDeleting) return failed(obstacle);
            return failed(Problem.busy(claim, Problem.GONE, "someone deleted its claim " + claim.name));
        }
        return tracker.loss() == null && mayBegin(now) ? new Action.Granted(claim) : failed(tracker.loss());
    }

    /** After a grant that was taken back: files again, unless that would fare no better or come too late. */
    private Action judgeLapse(long now) {
        boolean isRefused = tracker.failureKind() == Reply.Kind.DENIED || tracker.failureKind() == Reply.Kind.REJECTED;
        if (!terms.isRefiled() || !isRefused && now < Time.after(terms.began(), limit)) return fileAgain();
        return failed(Problem.first(tracker.setback(), Problem.unavailable("the lock " + terms.spec().lock()
                + " was granted, but not acknowledged in time: check the link, or raise the TTL")));
    }

    /** A second claim would be the newest of its group. One for work that is done is refused, and passes nobody. */
    private Action fileAgain() {
        boolean wouldPassNewer =
                terms.spec().has("supersede") && !terms.spec().has("reenters") && !tracker.claim().isRecorded();
        return wouldPassNewer ? failed(Problem.placeLost(tracker.claim())) : new Action.FileAgain(terms.refiled());
    }

    /** Whether a Held claim has enough of its time left. If not, it is renewed first. */
    private boolean mayBegin(long now) {
        long ttl = tracker.ttl().nanos();
        long start = tracker.window.start();
        long mayBeUsed = terms.isRenewed() ? ttl / 2 : Math.min(ttl / 10, TOP_UP_AFTER);
        boolean isFresh = ttl == NEVER || now <= start + mayBeUsed || grantedAt != NONE && start >= grantedAt;
        if (isFresh && tracker.window.mayAct(now)) return true;
        if (grantedAt == NONE) {
            grantedAt = now;
            since = now;
        }
        tracker.renewSince(grantedAt);
        return false;
    }

    /** Reads the claim once it is due, and gives up a moment later. */
    private Problem judgeTime(Claim claim, long slack, long now) {
        if (tracker.outage() != null) since = now;
        long due = due(slack);
        if (now >= due && !tracker.isCurrentAsOf(due)) tracker.readNow();
        if (now < Time.after(due, LAST_TRY + slack)) return null;
        Problem shown = claim.phase == Claim.Phase.NEW ? silence : Problem.notUsable(claim);
        if (shown == null || !tracker.isCurrentAsOf(due)) shown = Problem.noAnswer(terms.server());
        return Problem.first(tracker.setback(), shown);
    }

    /** The end of the caller's time, or of the limit for an outage if it set none. */
    private long due(long slack) {
        Claim.Phase phase = tracker.claim().phase;
        long cutOffAt = tracker.outage() == null ? NEVER : tracker.outage().since();
        if (tracker.failureKind() == Reply.Kind.DENIED && !mayBeAcknowledged) return cutOffAt + PATIENCE;
        // An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
        if (tracker.claim().awaitsAcknowledgement()) return Time.after(cutOffAt, PERSISTENCE);
        boolean isQueued = phase == Claim.Phase.NEW || phase == Claim.Phase.WAITING;
        if (cutOffAt == NEVER && !isQueued) return since + PATIENCE + slack;
        if (limit == NEVER) return Time.after(cutOffAt == NEVER && phase == Claim.Phase.NEW ? filed : cutOffAt, OUTAGE);
        // A try-lock, and a claim that no operator has seen, get the time that a change of leader takes.
        long least = phase == Claim.Phase.WAITING && limit > 0 ? 0 : PATIENCE;
        if (phase == Claim.Phase.NEW && cutOffAt == NEVER) least = WAITER_TTL;
        return Math.max(terms.began() + limit + LAST_TRY, filed + least) + slack;
    }

    /** When to ask for the heartbeat. */
    private long lookAt(long slack) {
        return tracker.claim().phase == Claim.Phase.NEW ? since + PATIENCE + slack : NEVER;
    }

    private static Action failed(Problem problem) {
        return problem == null ? null : new Action.Failed(problem);
    }
}
