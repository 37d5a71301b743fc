package dev.dlock;

import static dev.dlock.Time.NONE;

import java.util.Set;

/**
 * A hold, as far as its client knows. A loss is for good.
 *
 * @param deadline after a revocation, the time until then is still promised
 * @param lost why the work must stop, or null
 * @param setback why renewals fail, or null
 * @param isUnclean whether the loss cuts the work short against everybody's will
 */
record HoldState(long deadline, boolean isRenewed, Problem lost, Problem setback, boolean isUnclean) {
    /**
     * The losses that a person or the lock's policy chose. After any other, nobody has decided that the lock may pass
     * on with the work half done.
     */
    private static final Set<String> DELIBERATE =
            Set.of("Revoked", "Preempted", "MaxHoldExceeded", "LockLost", "Released", "Done", Problem.GONE);

    static HoldState of(Tracker tracker) {
        return new HoldState(tracker.window.deadline(), tracker.terms.isRenewed(), null, tracker.setback(), false);
    }

    /** Why the work must stop, or null. The claim is for the message. */
    Problem loss(Claim claim, long now) {
        return lost == null && now >= deadline ? overdue(claim, setback) : lost;
    }

    /** Whether work that stops now counts as unfinished. */
    boolean isCutShort(long now) {
        return isUnclean || lost == null && now >= deadline;
    }

    /**
     * Whether renewals or reads could still change anything. The time that a revoked holder has to stop in ends early
     * if its claim is deleted.
     */
    boolean needsTracking(Tracker tracker) {
        return lost == null || tracker.claim().phase == Claim.Phase.REVOKED && !tracker.isGone();
    }

    HoldState updated(Tracker tracker, long now) {
        Claim claim = tracker.claim();
        if (lost != null) {
            if (claim.isFinal()) return withLoss(tracker.loss(), isUnclean);
            return tracker.isGone() || claim.isDeleting ? withLoss(Problem.deleted(claim), isUnclean) : this;
        }
        // Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
        if (now >= deadline) return withLoss(Problem.first(tracker.loss(), overdue(claim, tracker.setback())), true);
        Problem loss = tracker.loss();
        return loss == null ? of(tracker) : withLoss(loss, !DELIBERATE.contains(loss.reason()));
    }

    /** The caller has let go, so whoever still looks at the hold must stop. */
    HoldState ended(Problem why) {
        return withLoss(Problem.first(lost, why), isUnclean);
    }

    private HoldState withLoss(Problem loss, boolean unclean) {
        return new HoldState(deadline, isRenewed, loss, null, unclean);
    }

    private Problem overdue(Claim claim, Problem cause) {
        String why;
        if (!isRenewed) {
            why = "its TTL ran out, and it was taken without renewal";
        } else if (cause != null) {
            why = "no renewal got through within its TTL: " + cause.message();
        } else if (claim.confirmedGeneration() != NONE) {
            why = "no renewal was confirmed within its TTL: check the operator and the lock's backend";
        } else {
            why = "no renewal got through within its TTL: the network or this process stalled";
        }
        return Problem.lost(claim, "DeadlinePassed", why);
    }
}
