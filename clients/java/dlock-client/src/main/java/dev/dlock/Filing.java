package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;

import java.util.List;

/** Creating the claim, so that a lost reply neither doubles nor strands it. */
final class Filing {
    /**
     * How the filing ended: with a claim or with a problem.
     *
     * @param written when the create was sent that the claim answers, or NONE if an earlier attempt made it
     */
    record Filed(Claim claim, long written, Problem problem) {}

    private final Spec spec;
    private final Retry retry;
    /** The create met this conflict, so the next call reads the claim of that name. */
    private Reply.Failure conflict;
    private boolean createMayLand;

    Filing(Terms terms, long now) {
        spec = terms.isRefiled() ? terms.spec().afterWaiting(now - terms.began()) : terms.spec();
        long limit = spec.waitTimeout();
        retry = new Retry(now, Math.max(limit == NEVER ? Time.WAITER_TTL : limit, PATIENCE), 0, terms.jitter());
    }

    /** Whether a create went unanswered, and so may have made the claim or may yet. */
    boolean createMayLand() {
        return createMayLand;
    }

    /** Whether stopping now would leave nothing behind. */
    boolean canBeCalledOff() {
        return !createMayLand && retry.nextAt() != NEVER;
    }

    long nextWake() {
        return retry.nextAt();
    }

    void poll(long now, List<Action> actions) {
        if (now < retry.nextAt()) return;
        actions.add(new Action.Send(conflict != null ? Call.READ : new Call.Create(spec), retry.begin(now), false));
    }

    /** Null while the filing goes on. */
    Filed takeReply(long sent, Reply reply, long now) {
        boolean wasCreate = conflict == null;
        Reply.Failure failure = reply instanceof Reply.Failure it ? it : conflict;
        conflict = null;
        if (reply instanceof Reply.Found found) return new Filed(found.claim(), wasCreate ? sent : NONE, null);
        if (failure == null) return new Filed(null, NONE, Problem.unavailable("no claim was made"));
        if (wasCreate && failure.kind() == Reply.Kind.CONFLICT) {
            conflict = failure;
            retry.goOn(now);
            return null;
        }
        createMayLand |= wasCreate && failure.kind() == Reply.Kind.UNANSWERED;
        return retry.planAfter(failure, now) ? null : new Filed(null, NONE, failure.problem());
    }
}
