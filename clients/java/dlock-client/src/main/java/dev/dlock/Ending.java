package dev.dlock;

import static dev.dlock.Time.PATIENCE;
import static dev.dlock.Time.SECOND;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;

/** Ending holds that stand or fall together. One hold is the smallest case. No wait here can be interrupted. */
final class Ending {
    /** A holder that was cut off is probably still cut off, so its caller waits only this long. */
    private static final long PATIENCE_AFTER_LOSS = 3 * SECOND;

    /** Those that had not been ended before. */
    private final List<Caller> callers = new ArrayList<>();
    private final Claim firstClaim;
    /** Null unless one was ended before. */
    private Problem endedBefore;
    private Problem loss;
    /** The first loss that leaves the work unfinished. */
    private Problem uncleanLoss;

    /** Makes the holds invalid. One of the other methods must follow. */
    Ending(List<Caller> all) {
        firstClaim = all.get(0).claim();
        for (Caller caller : all) {
            Caller.Standing standing = caller.letGo();
            if (standing == null) {
                endedBefore = caller.currentLoss();
                continue;
            }
            callers.add(caller);
            loss = Problem.first(loss, standing.loss());
            if (standing.isCutShort()) uncleanLoss = Problem.first(uncleanLoss, standing.loss());
        }
    }

    void release() {
        Problem.raise(releaseOrAbandon());
    }

    /** The hold is used up, so an empty reason is replaced and not rejected. */
    void abandon(String reason) {
        String why = reason == null || reason.isEmpty() ? "no reason was given" : reason;
        Problem.raise(partAll(Parting.Kind.ABANDON, why));
    }

    /** Reports success for each hold that has a key, and releases the others. */
    Receipt done() {
        Problem obstacle = Problem.first(loss, endedBefore);
        if (obstacle == null && callers.stream().noneMatch(Ending::hasKey)) {
            obstacle = Problem.noKey(firstClaim, "it was released instead");
        }
        if (obstacle != null) {
            releaseOrAbandon();
            throw obstacle.toException();
        }
        for (Caller caller : callers) {
            caller.part(new Parting(hasKey(caller) ? Parting.Kind.DONE : Parting.Kind.RELEASE, null, PATIENCE));
        }
        Receipt receipt = Receipt.RECORDED;
        Problem failure = null;
        for (Caller caller : callers) {
            Caller.Farewell farewell = caller.farewell.join();
            if (farewell.receipt() == Receipt.STORED) receipt = Receipt.STORED;
            if (hasKey(caller)) {
                failure = Problem.first(failure, farewell.problem());
            } else if (farewell.problem() != null) {
                Loop.LOG.log(Level.WARNING,
                        "the work succeeded, but a release failed: " + farewell.problem().message());
            }
        }
        Problem.raise(failure);
        return receipt;
    }

    /** As {@link #done}, but it throws only if a hold was lost before the work ended. */
    void doneOrWarn() {
        try {
            done();
        } catch (DlockException failure) {
            if (loss != null) throw failure;
            Loop.LOG.log(Level.WARNING, "the work succeeded, but its key may not be recorded: " + failure.getMessage());
        }
    }

    private Problem releaseOrAbandon() {
        if (uncleanLoss != null) return partAll(Parting.Kind.ABANDON, uncleanLoss.message());
        return partAll(Parting.Kind.RELEASE, null);
    }

    /** Gives the first problem, or null. */
    private Problem partAll(Parting.Kind kind, String reason) {
        var parting = new Parting(kind, reason, loss != null ? PATIENCE_AFTER_LOSS : PATIENCE);
        callers.forEach(caller -> caller.part(parting));
        Problem problem = loss;
        for (Caller caller : callers) problem = Problem.first(problem, caller.farewell.join().problem());
        return problem;
    }

    private static boolean hasKey(Caller caller) {
        return caller.claim().spec.has("once");
    }
}
