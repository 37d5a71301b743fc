package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.PERSISTENCE;

import dev.dlock.Parting.Kind;
import java.util.List;
import java.util.function.Function;

/** Ending a claim: that very one, and never by deleting one that ended uncleanly or has a key to record. */
final class Leaving {
    /** A grant or a renewal explains this many conflicts, which must not delay a hand-off. */
    private static final int EXPECTED_CONFLICTS = 3;
    /** Between the reads that stand in for a watch, while a report awaits the operator. */
    private static final long READ_PAUSE = 500 * MILLISECOND;

    /** Why the goal was not reached, and the loss that the claim showed if its hold had ended. Either may be null. */
    record Outcome(Problem failure, Problem loss) {
        Problem problem() {
            return Problem.first(failure, loss);
        }
    }

    private final Terms terms;
    /** WITHDRAW, RELEASE, ABANDON or DONE. */
    private final Parting goal;
    private Claim claim;
    private Retry retry;
    /** The last write was not taken, so the next call is a read. */
    private boolean needsRead;
    private int conflicts;
    private boolean deleteMayHaveLanded;
    /** When the caller is answered in any case. NEVER once it has been. */
    private long answerBy;
    private Outcome outcome;
    /** The caller's patience is used up, and the attempts go on, since nobody else knows of the goal. */
    private boolean isPersisting;
    private boolean isOver;

    Leaving(Terms terms, Parting goal, Claim claim, long now) {
        this.terms = terms;
        this.goal = goal;
        this.claim = claim;
        retryFor(goal.patience(), now);
        answerBy = now + goal.patience();
        endIfNothingToDo();
    }

    Receipt receipt() {
        return claim.isRecorded() ? Receipt.RECORDED : Receipt.STORED;
    }

    long nextWake(long slack) {
        return Math.min(retry.nextAt(), Time.after(answerBy, slack));
    }

    /** Adds the caller's answer, once, and the call that is due. Says whether the leaving goes on. */
    boolean poll(long slack, long now, List<Action> actions, Function<Outcome, Action> answer) {
        boolean isLate = now >= Time.after(answerBy, slack);
        if (awaitsRecord() && (isLate || answerBy == NEVER)) end(null);
        if (answerBy != NEVER && (outcome != null || isLate)) {
            actions.add(answer.apply(outcome != null ? outcome : new Outcome(Problem.noAnswer(terms.server()), null)));
            answerBy = NEVER;
        }
        if (!isOver && now >= retry.nextAt()) {
            actions.add(new Action.Send(nextCall(), retry.begin(now), goal.kind() == Kind.WITHDRAW));
        }
        return !isOver;
    }

    /** Only a report waits for what a watch shows. */
    void observe(Claim seen) {
        if (goal.kind() != Kind.DONE || !seen.uid.equals(claim.uid) || !seen.isFinal()) return;
        claim = seen;
        endIfNothingToDo();
    }

    void takeReply(Call call, Reply reply, long now) {
        boolean wasStored = awaitsRecord();
        Problem loss = wasStored ? null : Problem.lossOf(claim);
        if (reply instanceof Reply.Failure failure) {
            if (!wasStored) takeFailure(call, failure, now);
        } else if (reply instanceof Reply.Found found && call instanceof Call.Abandon) {
            end(endedOtherwise(found.claim()) ? Problem.lossOf(found.claim()) : null);
        } else if (reply instanceof Reply.Found found && found.claim().uid.equals(claim.uid)) {
            claim = found.claim();
            needsRead = false;
            deleteMayHaveLanded = false;
            retry.goOn(now);
            endIfNothingToDo();
        } else {
            end(loss != null || reply instanceof Reply.Deleted || deleteMayHaveLanded ? loss : Problem.deleted(claim));
        }
        if (awaitsRecord() && !wasStored) {
            if (answerBy != NEVER) answerBy = now + PATIENCE;
            retryFor(PATIENCE, now);
        }
        if (awaitsRecord()) retry.pause(now, READ_PAUSE);
    }

    private Call nextCall() {
        if (needsRead || awaitsRecord()) return Call.READ;
        return switch (goal.kind()) {
            case DONE -> new Call.Done(claim.uid);
            case ABANDON -> new Call.Abandon(claim.uid, Text.first(goal.reason(), Checks.MAX_NOTE_CHARACTERS));
            default -> new Call.Delete(claim);
        };
    }

    private void takeFailure(Call call, Reply.Failure failure, long now) {
        deleteMayHaveLanded |= call instanceof Call.Delete && failure.kind() == Reply.Kind.UNANSWERED;
        boolean wasNotTaken = failure.kind() == Reply.Kind.CONFLICT || failure.kind() == Reply.Kind.REJECTED;
        needsRead |= wasNotTaken;
        if (wasNotTaken && ++conflicts <= EXPECTED_CONFLICTS) {
            retry.goOn(now);
        } else if (!retry.planAfter(failure, now)) {
            isOver = failure.kind() == Reply.Kind.REJECTED || isPersisting;
            isPersisting = true;
            outcome = new Outcome(failure.problem(), null);
            retryFor(PERSISTENCE, now);
        }
    }

    private boolean awaitsRecord() {
        return goal.kind() == Kind.DONE && claim.hasKeyToRecord() && !isOver;
    }

    private void endIfNothingToDo() {
        // An operator that is down would miss the report of a deleted claim.
        boolean hasReport = claim.hasKeyToRecord();
        boolean isReached = switch (goal.kind()) {
            case ABANDON -> claim.spec.has("abandon") && !endedOtherwise(claim);
            case DONE -> claim.isRecorded();
            default -> hasReport || goal.kind() == Kind.RELEASE && claim.isRecorded();
        };
        // Deleting one that ended uncleanly would defeat manual recovery.
        boolean isTooLate = switch (goal.kind()) {
            case ABANDON -> claim.isOver() || hasReport;
            case DONE -> !hasReport && (claim.isOver() || claim.hasEndedUncleanly());
            default -> claim.hasEndedUncleanly();
        };
        if (isReached || isTooLate) end(isReached ? null : Problem.lossOf(claim));
    }

    private void end(Problem loss) {
        outcome = new Outcome(null, loss);
        isOver = true;
    }

    /** A denial is tried again too: a restarting API server denies everything for a while. */
    private void retryFor(long patience, long now) {
        retry = new Retry(now, patience, patience, terms.jitter());
    }

    /** Whether the claim had ended before it was abandoned. */
    private static boolean endedOtherwise(Claim claim) {
        return claim.isFinal() && !claim.reason().equals("Abandoned");
    }
}
