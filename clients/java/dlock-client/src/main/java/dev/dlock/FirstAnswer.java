package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.SECOND;

/** Tells a busy operator from an absent one, while a claim has no phase. */
final class FirstAnswer {
    /** How long the client looks for signs of an operator before it takes it for absent. */
    private static final long SEARCH = 5 * SECOND;
    /** The longest that one sign counts, and the least that any caller waits for an operator that is at work. */
    private static final long TRUST = 30 * SECOND;
    /** How long a caller with no time-out waits for an operator that is at work. */
    private static final long LONGEST_WAIT = 600 * SECOND;
    private static final String ABSENT = "no dlock operator answered in namespace ";

    private final long filed;
    private final long tooBusyAt;
    private long lastSign = NONE;

    FirstAnswer(Terms terms, long filed) {
        long limit = terms.spec().waitTimeout();
        this.filed = filed;
        this.tooBusyAt = Math.max(terms.began() + (limit == NEVER ? LONGEST_WAIT : limit), filed + TRUST);
    }

    static boolean saysAbsent(Problem problem) {
        return problem.kind() == Problem.Kind.UNAVAILABLE && problem.message().startsWith(ABSENT);
    }

    void noteOperatorAtWork(long at) {
        if (at > filed) lastSign = Math.max(lastSign, at);
    }

    /** {@code dueSince} is when the API server was last out of reach, or else when the claim was filed. */
    long doubtFrom(long dueSince) {
        return absentAt(dueSince) - SEARCH;
    }

    /** When to give up. */
    long overdue(long dueSince, long slack) {
        return Math.min(absentAt(dueSince) + slack, lastSign == NONE ? NEVER : tooBusyAt);
    }

    Problem explain(Claim claim, long now) {
        long waited = (now - filed) / SECOND;
        if (lastSign != NONE && now >= tooBusyAt) {
            return Problem.unavailable("the dlock operator is at work in namespace " + claim.namespace
                    + ", but has not answered this claim in " + waited
                    + " s: wait longer, or see its log and its metric dlock_queued_requests");
        }
        return Problem.unavailable(ABSENT + claim.namespace + " within " + waited + " s: check that one runs and "
                + "watches it, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`");
    }

    /** Each sign counts as long as the wait before it, since looking for signs adds to the load. */
    private long absentAt(long dueSince) {
        long bySign = lastSign == NONE ? 0 : lastSign + Time.clamp(lastSign - filed, PATIENCE, TRUST);
        return Math.max(bySign, dueSince + PATIENCE);
    }
}
