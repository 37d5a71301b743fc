package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.PERSISTENCE;

import java.util.List;

/**
 * Reporting the work of a key as done, and learning whether that was recorded. The claim is never deleted: an operator
 * that is down would miss what it said.
 */
final class Reporting {
    private static final long LONGEST_READ_PAUSE = 500 * MILLISECOND;

    private enum Step {
        WRITING,
        /** The write was rejected. The claim may tell why, so it is read. */
        REJECTED,
        /** The claim has the report. The watch may be stalled, so it is read. */
        STORED,
        FAILED
    }

    private final Terms terms;
    private final Retry retry;
    private final Backoff backoff;
    /** The newest version seen. */
    private Claim claim;
    private boolean isGone;
    private Step step = Step.WRITING;
    /** Why the last write failed, or null. */
    private Problem cause;
    private long readAt = NEVER;
    /** When the caller is answered in any case. NEVER once it has been. */
    private long answerBy;

    /** {@code patience} is how long the caller waits for the report to be stored. */
    Reporting(Tracker tracker, long patience, long now) {
        terms = tracker.terms;
        claim = tracker.claim();
        isGone = tracker.isGone();
        // A lost report makes the work run again, so the attempts go on once the caller has its answer.
        retry = Retry.throughDenials(now, Math.max(patience, PERSISTENCE), terms.jitter());
        backoff = new Backoff(terms.jitter());
        answerBy = now + patience;
        noteIfStored(now);
    }

    /** Takes a version that a watch showed. {@code isDeleted} if that was its last. */
    void observe(Claim seen, boolean isDeleted) {
        if (!seen.uid.equals(claim.uid)) return;
        isGone |= isDeleted;
        // An end counts at any version, since versions fall when etcd is restored.
        if (seen.version > claim.version || seen.isFinal() && !claim.isFinal()) claim = seen;
    }

    void takeReply(Reply reply, long now) {
        Reply.Failure failure = reply instanceof Reply.Failure it ? it : null;
        if (reply instanceof Reply.Found found && found.claim().uid.equals(claim.uid)) {
            observe(found.claim(), false);
        } else if (failure == null) {
            isGone = true;
        }
        if (step == Step.STORED) {
            readAt = now + (failure == null ? 0 : failure.retryAfter()) + backoff.next(LONGEST_READ_PAUSE);
        } else if (step == Step.WRITING) {
            takeReplyToWrite(failure, now);
        } else {
            step = Step.FAILED;
        }
        noteIfStored(now);
    }

    /** Adds the call or the caller's answer that is due, and says whether the reporting goes on. */
    boolean poll(long slack, long now, List<Action> actions) {
        noteIfStored(now);
        Action.Reported answer = verdict();
        boolean isSettled = answer != null || step == Step.FAILED;
        if (answer == null && (isSettled || now >= Time.after(answerBy, slack))) {
            answer = step == Step.STORED
                    ? new Action.Reported(Receipt.STORED, null)
                    : failed(Problem.first(cause, Problem.noAnswer(terms.server())));
        }
        if (answer != null && answerBy != NEVER) {
            actions.add(answer);
            answerBy = NEVER;
        }
        if (isSettled || answerBy == NEVER && step != Step.WRITING) {
            actions.add(new Action.HangUp());
            return false;
        }
        if (now >= nextCallAt()) actions.add(nextCall(now));
        return true;
    }

    long nextWake(long slack, long now) {
        return Time.nextTimer(now, nextCallAt(), Time.after(answerBy, slack));
    }

    private void takeReplyToWrite(Reply.Failure failure, long now) {
        if (failure == null) {
            // What the reply showed of the claim takes the place of this, unless etcd has gone back in time.
            cause = Problem.unavailable("the claim does not show the report");
            step = Step.FAILED;
            return;
        }
        cause = failure.problem();
        if (failure.kind() == Reply.Kind.REJECTED) {
            step = Step.REJECTED;
            readAt = now;
        } else if (!retry.planAfter(failure, now)) {
            step = Step.FAILED;
        }
    }

    private long nextCallAt() {
        return step == Step.WRITING ? retry.nextAt() : readAt;
    }

    private Action nextCall(long now) {
        if (step == Step.WRITING) return new Action.Send(new Call.Done(claim.uid), retry.begin(now), false);
        readAt = NEVER;
        return new Action.Send(Call.READ, ATTEMPT, false);
    }

    private void noteIfStored(long now) {
        if (!claim.hasKeyToRecord() || step == Step.STORED) return;
        step = Step.STORED;
        readAt = now + LONGEST_READ_PAUSE;
        if (answerBy != NEVER) answerBy = now + PATIENCE;
    }

    /** What the claim itself settles, or null. */
    private Action.Reported verdict() {
        if (claim.isRecorded()) return new Action.Reported(Receipt.RECORDED, null);
        if (!claim.spec.has("once")) return failed(Problem.noKey(claim, "release it instead"));
        if (isGone && !claim.isFinal()) return failed(Problem.deleted(claim));
        if (claim.hasKeyToRecord()) return null;
        if (claim.isOver() || claim.hasEndedUncleanly()) return failed(Problem.lossOf(claim));
        return claim.isQueued() ? failed(Problem.stillWaiting(claim)) : null;
    }

    private static Action.Reported failed(Problem problem) {
        return new Action.Reported(null, problem);
    }
}
