package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.MILLISECOND;
import static dev.dlock.Time.SECOND;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A client's one watch. It runs while it has subscribers, and a little longer for the next one. */
final class Feed implements Exchange.Listener {
    /** A watch that owes an event and has been silent this long is taken for stalled. */
    static final long SILENCE = SECOND;
    /** The server ends each watch after this long, which bounds a stall that no write reveals. */
    private static final long LIFETIME = 60 * SECOND;
    /** A younger watch may only be slow to start, and is not replaced. This doubles while replacing does not help. */
    private static final long SETTLING = 2500 * MILLISECOND;
    private static final long LONGEST_PAUSE = 2 * SECOND;
    /** Between the reads that stand in for the watch, however many claims wait on it. */
    private static final long READ_SPACING = 100 * MILLISECOND;

    private enum State { IDLE, WATCHING, PAUSING, STOPPED }

    private final Requests requests;
    private final Loop.Timer timer;
    private final Backoff backoff = new Backoff(Loop.jitter());
    /** By claim name. */
    private final Map<String, Task> subscribers = new HashMap<>();
    private State state = State.IDLE;
    private Exchange watch;
    /** Whether the subscribers may have missed something since the last watch. */
    private boolean isResuming;
    private long settling = SETTLING;
    private long openedAt;
    private long settledAt;
    private long heardAt;
    private long lastReadAt;

    Feed(Requests requests) {
        this.requests = requests;
        this.timer = requests.link.loop.timer();
    }

    void subscribe(String name, Task task) {
        subscribers.put(name, task);
        if (state == State.IDLE) open(false);
    }

    void unsubscribe(String name) {
        subscribers.remove(name);
    }

    List<Task> subscribers() {
        return List.copyOf(subscribers.values());
    }

    /** For good. */
    void stop() {
        if (state == State.WATCHING) watch.cancel();
        timer.cancel();
        state = State.STOPPED;
    }

    /** Call when the watch owes an event. If it brings none for any claim, this replaces it and is true. */
    boolean replaceIfSilent(long now) {
        boolean isSilent = now >= heardAt + SILENCE;
        if (isSilent && now >= settledAt && state == State.WATCHING) {
            requests.link.suspectPool();
            replace(Math.min(settling * 2, LIFETIME));
        }
        return isSilent;
    }

    /** Whether a subscriber may read its claim now, in place of the watch. */
    boolean mayRead(long now) {
        boolean isTime = now >= lastReadAt + READ_SPACING;
        if (isTime) lastReadAt = now;
        return isTime;
    }

    @Override
    public void opened() {
        if (isResuming) subscribers().forEach(task -> task.notice(Watching::noteGap));
    }

    @Override
    public void event(JsonNode event) {
        String type = event.path("type").asText();
        Claim claim;
        try {
            claim = new Claim(event.path("object"));
        } catch (IllegalArgumentException errorEvent) {
            replace(SETTLING);
            return;
        }
        heardAt = Loop.now();
        Task task = subscribers.get(claim.name);
        // Removing the client's label looks like a deletion. Stopping is safe then too.
        if (task != null) task.notice(watching -> watching.show(claim, type.equals("DELETED")));
    }

    @Override
    public void ended(Answer answer) {
        if (answer.isSuccess()) {
            pause(SETTLING, 0);
            return;
        }
        Reply.Failure failure = requests.failures.of(answer);
        Loop.LOG.log(Level.DEBUG, () -> "cannot watch claims: " + failure.problem().message());
        pause(SETTLING, failure.retryAfter());
        if (failure.problem().isDenial()) {
            subscribers().forEach(task -> task.notice(watching -> watching.noteDenial(failure.problem())));
        }
    }

    private void open(boolean resumes) {
        if (subscribers.isEmpty()) {
            state = State.IDLE;
            return;
        }
        state = State.WATCHING;
        isResuming = resumes;
        openedAt = Loop.now();
        settledAt = openedAt + settling + requests.link.slack();
        timer.set(openedAt + LIFETIME + ATTEMPT, () -> replace(SETTLING));
        watch = requests.watchClaims(LIFETIME, this);
    }

    private void replace(long nextSettling) {
        watch.cancel();
        pause(nextSettling, 0);
    }

    private void pause(long nextSettling, long retryAfter) {
        state = State.PAUSING;
        settling = nextSettling;
        if (Loop.now() > openedAt + SETTLING) backoff.reset();
        timer.set(Loop.now() + retryAfter + backoff.next(LONGEST_PAUSE), () -> open(true));
    }
}
