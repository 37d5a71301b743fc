package dev.dlock;

import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.PATIENCE;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;

/** Ending holds that stand or fall together. One hold is the smallest case. No wait here can be interrupted. */
final class Ending {
    /** A holder that was cut off is probably still cut off, and its caller has a loss to report. */
    private static final long WAIT_AFTER_LOSS = 500 * MILLISECOND;

    /** Those that had not been ended before. */
    private final List<Caller> callers = new ArrayList<>();
    private final Caller first;
    /** Null unless one was ended before. */
    private Problem endedBefore;
    private Problem loss;
    /** The first loss that leaves the work unfinished. */
    private Problem uncleanLoss;
    private long deadline = NEVER;

    /** Makes the holds invalid. One of the other methods must follow. */
    Ending(List<Caller> all) {
        first = all.get(0);
        for (Caller caller : all) {
            Caller.Standing standing = caller.letGo();
            if (standing == null) {
                endedBefore = caller.currentLoss();
                continue;
            }
            callers.add(caller);
            deadline = Math.min(deadline, standing.deadline());
            loss = Problem.first(loss, standing.loss());
            if (standing.isCutShort()) uncleanLoss = Problem.first(uncleanLoss, standing.loss());
        }
    }

    void release() {
        Problem.raise(releaseOrAbandon());
    }

    /** As {@link #release}, but work that ended in time does not look failed. */
    void releaseOrWarn() {
        Problem problem = releaseOrAbandon();
        if (problem == null) return;
        if (problem.kind() == Problem.Kind.LOST) throw problem.toException();
        Loop.LOG.log(Level.WARNING, "the work has ended, but its lock may not be free yet: " + problem.message());
    }

    /** The hold is used up, so an empty reason is replaced and not rejected. */
    void abandon(String reason) {
        String why = reason == null || reason.isEmpty() ? "no reason was given" : reason;
        Problem.raise(partAll(Parting.Kind.ABANDON, why));
    }

    /** For one hold. A lost one is released instead. */
    String handOver() {
        Problem.raise(endedBefore);
        if (loss != null) release();
        callers.get(0).isHandedOver = true;
        partAll(Parting.Kind.DETACH, null);
        return HandOver.textOf(first.claim());
    }

    /** Reports success for each hold that has a key, and releases the others. */
    Receipt done() {
        if (callers.isEmpty() && first.isHandedOver) return Receipt.HANDED_OVER;
        Problem obstacle = Problem.first(loss, endedBefore);
        if (obstacle == null && callers.stream().noneMatch(Ending::hasKey)) {
            obstacle = Problem.noKey(first.claim());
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
            Caller.Farewell farewell = Await.uninterruptibly(caller.farewell);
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
        long limit = loss == null ? NEVER : Math.min(deadline, Loop.now() + WAIT_AFTER_LOSS);
        var parting = new Parting(kind, reason, PATIENCE);
        var orders = callers.stream().map(caller -> caller.part(parting)).toList();
        if (loss != null) orders.forEach(Await::uninterruptibly);
        Problem problem = loss;
        for (Caller caller : callers) {
            if (!Await.until(limit, caller.farewell)) continue;
            problem = Problem.first(problem, caller.farewell.getNow(null).problem());
        }
        return problem;
    }

    private static boolean hasKey(Caller caller) {
        return caller.claim().spec.has("once");
    }
}
