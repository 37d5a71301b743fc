package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.PERSISTENCE;

import java.util.List;

/** Looking out for the claim that an unanswered create may still make. */
final class Sweep {
    /** When the look-out ends. */
    final long until;
    /** The UID of the last claim of this name that has been dealt with, or null. */
    private String handled;
    /** The watch may have begun too late to show it. */
    private boolean needsRead = true;
    private Claim stray;

    /** {@code own} is the claim that the filing ended with, or null. */
    Sweep(Claim own, long now) {
        until = now + PERSISTENCE;
        handled = own == null ? null : own.uid;
    }

    void observe(Claim claim) {
        if (!claim.uid.equals(handled)) stray = claim;
    }

    /** Null if there is none. */
    Claim takeStray() {
        Claim taken = stray;
        if (taken != null) handled = taken.uid;
        stray = null;
        return taken;
    }

    void poll(List<Action> actions) {
        if (needsRead) actions.add(new Action.Send(Call.READ, ATTEMPT, true));
        needsRead = false;
    }
}
