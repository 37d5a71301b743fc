package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.SECOND;

/** Waiting for the grant: when the work may begin, when to file again, and when to give up. */
final class Waiting {
    /** The operator enforces the time-out. The client steps in this much later. */
    static final long TIMEOUT_GRACE = 2 * SECOND;
    /** The time for a last read or a clean-up, once the caller is due its answer. */
    static final long LAST_TRY = SECOND;
    /** A hold that will not be renewed is topped up if this much of its TTL, or a tenth, is used. */
    private static final long TOP_UP_AFTER = SECOND;
    /** A waiter with no time-out sits out an outage as long as its TTL, within these bounds. */
    private static final long SHORTEST_OUTAGE = 60 * SECOND;
    private static final long LONGEST_OUTAGE = 600 * SECOND;

    /** How the wait ended. */
    sealed interface Verdict {}

    record Granted() implements Verdict {}

    record FileAgain() implements Verdict {}

    record Failed(Problem problem) implements Verdict {}

    /** It only moves forward. Once it may have landed, only a delete frees the lock. */
    private enum Acknowledgement { NOT_ASKED_FOR, ASKED_FOR, MAY_HAVE_LANDED }

    private final Terms terms;
    private final long limit;
    private final Tracker tracker;
    private final FirstAnswer firstAnswer;
    /** When the claim was filed or granted, or calls last failed. */
    private long answerDueSince;
    /** When the claim was first seen Held with too little time left to begin. */
    private long grantedAt = NONE;
    private Acknowledgement acknowledgement = Acknowledgement.NOT_ASKED_FOR;
    /** Why the watch that would show the grant was refused. */
    private Problem watchDenial;

    Waiting(Tracker tracker, long now) {
        this.terms = tracker.terms;
        this.limit = terms.spec().waitTimeout();
        this.tracker = tracker;
        this.firstAnswer = new FirstAnswer(terms, now);
        this.answerDueSince = now;
    }

    void noteOperatorAtWork(long at) {
        firstAnswer.noteOperatorAtWork(at);
    }

    void noteWatchDenial(Problem denial) {
        watchDenial = denial;
    }

    long doubtsOperatorFrom() {
        return tracker.claim().phase == Claim.Phase.NEW ? firstAnswer.doubtFrom(answerDueSince) : NEVER;
    }

    long nextWake(long slack, long now) {
        return Time.nextTimer(now, outageTooLongAt(), overdueAt(slack), lastTryAt(slack, now));
    }

    /** Null while the wait goes on. */
    Verdict poll(long slack, long now) {
        followAcknowledgement();
        Verdict verdict = judgeClaim(now);
        if (verdict == null) return failed(judgeTime(slack, now));
        // A second claim would be the newest of its group. One for work that is done is refused, and passes nobody.
        boolean wouldPassNewer = verdict instanceof FileAgain
                && terms.spec().has("supersede") && !terms.spec().has("reenters") && !tracker.claim().isRecorded();
        return wouldPassNewer ? new Failed(placeLost(tracker.claim())) : verdict;
    }

    /** Whether a failure now could leave a hold that does not free itself. */
    boolean mayStrandHold() {
        return acknowledgement == Acknowledgement.MAY_HAVE_LANDED && tracker.loss() == null;
    }

    /** What to tell a caller whose request failed, and whose acknowledged claim may still stand. */
    static Problem stranded(Claim claim, Problem cause) {
        return Problem.unavailable(cause.message() + ". The lock " + claim.spec.lock() + " was granted just before, "
                + "and may stay taken: once the cluster answers, run `dlock release -n " + claim.namespace
                + " --if-exists " + claim.name + "`");
    }

    private void followAcknowledgement() {
        if (acknowledgement == Acknowledgement.NOT_ASKED_FOR && tracker.claim().isAskedToAcknowledge()) {
            acknowledgement = Acknowledgement.ASKED_FOR;
        }
        if (acknowledgement == Acknowledgement.ASKED_FOR
                && (tracker.failureKind() == Reply.Kind.UNANSWERED || !tracker.claim().isUnacknowledged())) {
            acknowledgement = Acknowledgement.MAY_HAVE_LANDED;
        }
    }

    private Verdict judgeClaim(long now) {
        Claim claim = tracker.claim();
        if (claim.phase == Claim.Phase.REFUSED) {
            return claim.reason().equals("NotAcknowledged") ? judgeLapse(now) : new Failed(Problem.refusalOf(claim));
        }
        // A person ended it on purpose.
        if (claim.spec.has("abandon")) return failed(tracker.loss());
        if (claim.phase == Claim.Phase.EXPIRED) {
            // If it was granted unseen and now blocks the lock, another claim would only wait behind it.
            boolean blocksLock = claim.wasGranted() && "Manual".equals(claim.spec.text("recovery"));
            return blocksLock ? failed(tracker.loss()) : new FileAgain();
        }
        if (claim.phase == Claim.Phase.NEW || claim.phase == Claim.Phase.WAITING) {
            if (!tracker.isGone() && !claim.isDeleting) return failed(watchDenial);
            return new Failed(Problem.busy(claim, Problem.GONE, "someone deleted its claim " + claim.name));
        }
        if (tracker.loss() != null) return new Failed(tracker.loss());
        return mayBegin(now) ? new Granted() : null;
    }

    /** After a grant that was taken back: files again, unless that would fare no better or come too late. */
    private Verdict judgeLapse(long now) {
        boolean isLate = now >= Time.after(terms.began(), limit);
        if (!terms.isRefiled() || !areCallsRefused() && !isLate) return new FileAgain();
        return new Failed(Problem.first(tracker.setback(), Problem.unavailable("the lock " + terms.spec().lock()
                + " was granted, but not acknowledged in time: check the link, or raise the TTL")));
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
            answerDueSince = now;
        }
        tracker.renewSince(grantedAt);
        return false;
    }

    /** Gives up if the cluster, the operator or the lock has taken too long. */
    private Problem judgeTime(long slack, long now) {
        if (tracker.outage() != null) answerDueSince = now;
        long overdue = overdueAt(slack);
        if (now >= overdue) {
            if (tracker.isCurrentAsOf(overdue)) return explainSilence(tracker.claim(), now);
            tracker.readNow();
        }
        boolean isOver = now >= outageTooLongAt() || now >= lastTryAt(slack, now);
        return isOver ? Problem.first(tracker.setback(), Problem.noAnswer(terms.server())) : null;
    }

    private long outageTooLongAt() {
        return tracker.outage() == null ? NEVER : Time.after(tracker.outage().since(), bearableOutage());
    }

    private long bearableOutage() {
        if (acknowledgement == Acknowledgement.MAY_HAVE_LANDED) return SHORTEST_OUTAGE;
        if (isAcknowledging()) return areCallsRefused() ? PATIENCE : SHORTEST_OUTAGE;
        if (tracker.failureKind() == Reply.Kind.DENIED) return PATIENCE;
        if (limit != NEVER && tracker.failureKind() != Reply.Kind.REJECTED) return NEVER;
        return Time.clamp(tracker.ttl().nanos(), SHORTEST_OUTAGE, LONGEST_OUTAGE);
    }

    /** When the operator should have answered. A read confirms that it has not. */
    private long overdueAt(long slack) {
        if (isAcknowledging()) return NEVER;
        return switch (tracker.claim().phase) {
            case NEW -> firstAnswer.overdue(answerDueSince, slack);
            case WAITING -> timeoutAt(slack);
            default -> answerDueSince + PATIENCE + slack;
        };
    }

    /** When the caller's time-out has passed, and that read has not got through either. */
    private long lastTryAt(long slack, long now) {
        long overdue = overdueAt(slack);
        boolean isCutOff = tracker.outage() != null || now >= overdue;
        if (isAcknowledging() || !isCutOff) return NEVER;
        return Time.after(Math.max(timeoutAt(slack), now >= overdue ? overdue : 0), LAST_TRY + slack);
    }

    private long timeoutAt(long slack) {
        if (limit == NEVER) return NEVER;
        // A try-lock, and a claim that no operator has seen, get the time that a change of leader takes.
        long least = tracker.claim().phase == Claim.Phase.WAITING && limit > 0 ? 0 : PATIENCE;
        return terms.began() + Math.max(limit + TIMEOUT_GRACE, least) + slack;
    }

    /** An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited. */
    private boolean isAcknowledging() {
        return tracker.claim().awaitsAcknowledgement();
    }

    private boolean areCallsRefused() {
        return tracker.failureKind() == Reply.Kind.DENIED || tracker.failureKind() == Reply.Kind.REJECTED;
    }

    /** Why a claim that the API server has just shown is still not usable. */
    private Problem explainSilence(Claim claim, long now) {
        if (claim.phase == Claim.Phase.NEW) return firstAnswer.explain(claim, now);
        if (claim.phase == Claim.Phase.WAITING) {
            return Problem.busy(claim, "TimedOut", "the wait timed out. " + claim.message());
        }
        if (claim.spec.isDone()) {
            return Problem.unavailable("the claim " + claim.name
                    + " has reported its work as done, and no operator has recorded that yet: check the operator");
        }
        return Problem.unavailable("the lock " + claim.spec.lock()
                + " was granted, but no renewal was confirmed in time: check the operator and the lock's backend");
    }

    private static Problem placeLost(Claim claim) {
        return Problem.lost(claim, claim.reason(), "its claim " + claim.name + " has ended (" + claim.reason()
                + ") before the work began. A new one would pass newer claims of its group, so none is filed: "
                + "run this again only if it is still the newest");
    }

    private static Verdict failed(Problem problem) {
        return problem == null ? null : new Failed(problem);
    }
}
