package dev.dlock;

import static dev.dlock.Time.NEVER;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Where the threads that asked for a lock meet the task that serves them. No user code hangs on its futures. */
final class Caller {
    /** The answer to the last word. Either may be null. */
    record Farewell(Receipt receipt, Problem problem) {}

    /** How the hold stood when the caller let go. {@code loss} may be null. */
    record Standing(Problem loss, boolean isCutShort) {}

    record Poll(long now, List<Action> actions) {
        static Poll of(Contender contender) {
            long now = Loop.now();
            return new Poll(now, contender.poll(now));
        }
    }

    final Session session;
    /** Null for a grant. */
    final CompletableFuture<Problem> outcome = new CompletableFuture<>();
    /** It completes only if the hold is lost before the caller lets go. */
    final CompletableFuture<Problem> loss = new CompletableFuture<>();
    final CompletableFuture<Farewell> farewell = new CompletableFuture<>();

    /** Only the loop uses these. The task is null after the farewell. */
    Task task;
    private CompletableFuture<Problem> extension;

    /** The claim as it was granted. */
    private volatile Claim claim;
    private HoldState state;
    private boolean hasLetGo;

    Caller(Session session) {
        this.session = session;
    }

    Claim claim() {
        return claim;
    }

    /** Why the work must stop, or null. */
    synchronized Problem currentLoss() {
        return Problem.first(state.loss(claim, Loop.now()), hasLetGo ? Problem.deleted(claim) : null);
    }

    /** How long the hold lasts without another renewal. */
    synchronized long validFor() {
        if (hasLetGo || state.lost() != null) return 0;
        return state.deadline() == NEVER ? NEVER : Math.max(0, state.deadline() - Loop.now());
    }

    synchronized boolean hasLetGo() {
        return hasLetGo;
    }

    /** Makes the hold invalid. Whoever gets a standing, and not null, must give the last word. */
    synchronized Standing letGo() {
        if (hasLetGo) return null;
        hasLetGo = true;
        long now = Loop.now();
        return new Standing(state.loss(claim, now), state.isCutShort(now));
    }

    void part(Parting parting) {
        session.loop.execute(() -> {
            if (task != null) task.part(parting);
        });
    }

    /** One at a time. It gives null for success. */
    CompletableFuture<Problem> extendTtl(Span ttl) {
        var answer = new CompletableFuture<Problem>();
        session.loop.execute(() -> {
            if (hasLetGo()) {
                answer.complete(currentLoss());
            } else {
                extension = answer;
                task.extendTtl(ttl);
            }
        });
        return answer;
    }

    /** Reads the clock while no other thread can read the hold, so that none sees it end and then go on. */
    synchronized Poll poll(Contender contender) {
        Poll poll = Poll.of(contender);
        state = contender.hold();
        if (state != null && state.lost() != null && !hasLetGo) loss.complete(state.lost());
        return poll;
    }

    void tellGrant(Claim granted) {
        claim = granted;
        outcome.complete(null);
    }

    void tellFailure(Problem problem) {
        outcome.complete(problem);
    }

    void tellExtended(Problem problem) {
        extension.complete(problem);
    }

    void tellFarewell(Farewell answer) {
        task = null;
        if (extension != null) extension.complete(currentLoss());
        farewell.complete(answer);
    }
}
