package dev.dlock;

import static dev.dlock.Time.NEVER;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Where the threads that asked for a lock meet the task that serves them. No user code hangs on its futures. */
final class Caller {
    /** The answer to the last word. Either may be null. */
    record Farewell(Receipt receipt, Problem problem) {}

    /** How the hold stood when the caller let go. {@code loss} may be null. */
    record Standing(Problem loss, boolean isCutShort, long deadline) {}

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
    final Story story;
    private CompletableFuture<Problem> extension;

    /** The claim as it was granted. */
    private volatile Claim claim;
    volatile boolean isHandedOver;
    private HoldState state;
    /** Null until the caller lets go. */
    private Standing standing;

    Caller(Session session, Story story) {
        this.session = session;
        this.story = story;
    }

    Claim claim() {
        return claim;
    }

    /** Why the work must stop, or null. */
    synchronized Problem currentLoss() {
        return Problem.first(state.loss(claim, Loop.now()), hasLetGo() ? Problem.deleted(claim) : null);
    }

    /** How long the hold lasts without another renewal. */
    synchronized long validFor() {
        if (hasLetGo() || state.lost() != null) return 0;
        return state.deadline() == NEVER ? NEVER : Math.max(0, state.deadline() - Loop.now());
    }

    synchronized boolean hasLetGo() {
        return standing != null;
    }

    /** Makes the hold invalid. Whoever gets a standing, and not null, must give the last word. */
    synchronized Standing letGo() {
        if (hasLetGo()) return null;
        long now = Loop.now();
        standing = new Standing(state.loss(claim, now), state.isCutShort(now), state.deadline());
        return standing;
    }

    /** Gives the last word. The future says only that the loop and the observer have it. */
    CompletableFuture<Void> part(Parting parting) {
        var taken = new CompletableFuture<Void>();
        session.loop.execute(() -> {
            try {
                tellLoss();
                story.ended();
                if (task != null) task.part(parting);
            } finally {
                taken.complete(null);
            }
        });
        return taken;
    }

    /** One at a time. It gives null for success. */
    CompletableFuture<Problem> extendTtl(Span ttl) {
        var answer = new CompletableFuture<Problem>();
        session.loop.execute(() -> {
            if (hasLetGo() || task == null) {
                answer.complete(Problem.first(currentLoss(), Problem.deleted(claim)));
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
        return poll;
    }

    /** Tells of a loss that came before the caller let go, if there is one. */
    void tellLoss() {
        Problem lost;
        synchronized (this) {
            lost = hasLetGo() ? standing.loss : state == null ? null : state.lost();
        }
        if (lost == null) return;
        story.lost(lost, session.isClosed());
        loss.complete(lost);
    }

    void tellGrant(Claim granted) {
        claim = granted;
        story.granted(granted.status.path("token").asLong());
        outcome.complete(null);
    }

    void tellFailure(Problem problem) {
        story.failed(problem.toException());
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
