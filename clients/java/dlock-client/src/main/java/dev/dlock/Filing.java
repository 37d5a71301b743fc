package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;

import java.util.List;

/** Creating the claim, so that a lost reply neither doubles nor strands it. */
final class Filing {
    private final Spec spec;
    private final Retry retry;
    /** The create met this conflict, so the next call reads the claim of that name. */
    private Reply.Failure conflict;
    /** A create went unanswered, and so may have made the claim or may yet. */
    private boolean createMayLand;

    Filing(Terms terms, long now) {
        spec = terms.isRefiled() ? terms.spec().afterWaiting(now - terms.began()) : terms.spec();
        long limit = spec.waitTimeout();
        retry = new Retry(now, Math.max(limit == NEVER ? Time.WAITER_TTL : limit, PATIENCE), 0, terms.jitter());
    }

    long nextWake() {
        return retry.nextAt();
    }

    /** Says whether the filing goes on. For a caller that has left it stops if that leaves nothing behind. */
    boolean poll(boolean hasCallerLeft, long now, List<Action> actions) {
        if (hasCallerLeft && !createMayLand && retry.nextAt() != NEVER) return false;
        Call call = conflict != null ? Call.READ : new Call.Create(spec);
        if (now >= retry.nextAt()) actions.add(new Action.Send(call, retry.begin(now), false));
        return true;
    }

    /** Takes a reply that has no claim. Gives why the filing has failed, or null if it goes on. */
    Problem takeFailure(Reply reply, long now) {
        boolean wasCreate = conflict == null;
        Reply.Failure failure = reply instanceof Reply.Failure it ? it : conflict;
        if (failure == null) return Problem.unavailable("no claim was made");
        conflict = wasCreate && failure.kind() == Reply.Kind.CONFLICT ? failure : null;
        createMayLand |= wasCreate && failure.kind() == Reply.Kind.UNANSWERED;
        if (conflict != null) retry.goOn(now);
        return conflict != null || retry.planAfter(failure, now) ? null : failure.problem();
    }
}
