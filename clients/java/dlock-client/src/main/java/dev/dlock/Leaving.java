package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PERSISTENCE;

import java.util.List;

/** Deleting or abandoning a claim: that very one. One that ended uncleanly or has a key to record is kept. */
final class Leaving {
    /** A grant or a renewal explains this many conflicts, which must not delay a hand-off. */
    private static final int EXPECTED_CONFLICTS = 3;

    /**
     * Either may be null.
     *
     * @param failure why the goal was not reached
     * @param loss what the claim showed, if its hold had ended before
     */
    record Outcome(Problem failure, Problem loss) {}

    private final Terms terms;
    /** WITHDRAW, RELEASE or ABANDON. */
    private final Parting goal;
    private Claim claim;
    private Retry retry;
    /** The delete met another version, so the next call is a read. */
    private boolean needsRead;
    private int conflicts;
    private boolean deleteMayHaveLanded;
    /** When the caller is answered in any case. NEVER once it has been. */
    private long answerBy;
    private Outcome outcome;
    /** The caller's patience is used up, and the attempts go on without it. */
    private boolean isPersisting;
    private boolean isOver;

    Leaving(Terms terms, Parting goal, Claim claim, long now) {
        this.terms = terms;
        this.goal = goal;
        this.claim = claim;
        this.retry = Retry.throughDenials(now, goal.patience(), terms.jitter());
        this.answerBy = now + goal.patience();
        endIfNothingToDo();
    }

    boolean isOver() {
        return isOver;
    }

    long nextWake(long slack) {
        return Math.min(retry.nextAt(), Time.after(answerBy, slack));
    }

    /** Gives the caller's answer once, and otherwise null. */
    Outcome takeOutcome(long slack, long now) {
        if (answerBy == NEVER || outcome == null && now < answerBy + slack) return null;
        answerBy = NEVER;
        return outcome != null ? outcome : new Outcome(Problem.noAnswer(terms.server()), null);
    }

    void poll(long now, List<Action> actions) {
        if (now < retry.nextAt()) return;
        actions.add(new Action.Send(nextCall(), retry.begin(now), goal.kind() == Parting.Kind.WITHDRAW));
    }

    void takeReply(Call call, Reply reply, long now) {
        Problem loss = Problem.lossOf(claim);
        if (reply instanceof Reply.Failure failure) {
            takeFailure(call, failure, now);
        } else if (reply instanceof Reply.Found found && call instanceof Call.Abandon) {
            end(endedOtherwise(found.claim()) ? Problem.lossOf(found.claim()) : null);
        } else if (reply instanceof Reply.Found found && found.claim().uid.equals(claim.uid)) {
            claim = found.claim();
            needsRead = false;
            deleteMayHaveLanded = false;
            retry.goOn(now);
            endIfNothingToDo();
        } else if (reply instanceof Reply.Deleted || deleteMayHaveLanded) {
            end(loss);
        } else {
            end(Problem.first(loss, Problem.deleted(claim)));
        }
    }

    private Call nextCall() {
        if (needsRead) return Call.READ;
        if (goal.kind() != Parting.Kind.ABANDON) return new Call.Delete(claim);
        return new Call.Abandon(claim.uid, Text.first(goal.reason(), Checks.MAX_NOTE_CHARACTERS));
    }

    private void takeFailure(Call call, Reply.Failure failure, long now) {
        deleteMayHaveLanded |= call instanceof Call.Delete && failure.kind() == Reply.Kind.UNANSWERED;
        if (failure.kind() == Reply.Kind.CONFLICT) {
            needsRead = true;
            if (++conflicts <= EXPECTED_CONFLICTS) {
                retry.goOn(now);
                return;
            }
        }
        if (retry.planAfter(failure, now)) return;
        // Nobody else knows that this claim is to go, so the attempts go on once the caller has its answer.
        isOver = failure.kind() == Reply.Kind.REJECTED || isPersisting;
        isPersisting = true;
        outcome = new Outcome(failure.problem(), null);
        retry = Retry.throughDenials(now, PERSISTENCE, terms.jitter());
    }

    private void endIfNothingToDo() {
        if (goal.kind() == Parting.Kind.ABANDON) {
            if (claim.spec.has("abandon") && !endedOtherwise(claim)) {
                end(null);
            } else if (claim.isOver() || claim.hasKeyToRecord()) {
                end(Problem.lossOf(claim));
            }
        } else if (claim.hasKeyToRecord() || goal.kind() == Parting.Kind.RELEASE && claim.isRecorded()) {
            // An operator that is down would miss the report of a deleted claim.
            end(null);
        } else if (claim.hasEndedUncleanly()) {
            // Deleting it would defeat manual recovery.
            end(Problem.lossOf(claim));
        }
    }

    private void end(Problem loss) {
        outcome = new Outcome(null, loss);
        isOver = true;
    }

    /** Whether the claim had ended before it was abandoned. */
    private static boolean endedOtherwise(Claim claim) {
        return claim.isFinal() && !claim.reason().equals("Abandoned");
    }
}
