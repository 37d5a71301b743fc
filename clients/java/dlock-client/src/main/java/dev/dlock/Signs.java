package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;

import com.fasterxml.jackson.databind.JsonNode;

/** Signs that an operator is at work in the client's namespace, found with no more rights than a lock's user has. */
final class Signs implements Exchange.Listener {
    /** How long the server keeps one look open. */
    private static final long LOOK = 5 * SECOND;
    private static final long PAUSE_AFTER_FAILURE = 2 * SECOND;

    private final Requests requests;
    private final Loop.Timer timer;
    private long operatorSeenAt;
    private long nextLookAt;
    /** The newest write that has counted, so that none counts twice. */
    private long counted;

    Signs(Requests requests) {
        this.requests = requests;
        this.timer = requests.link.loop.timer();
    }

    long operatorSeenAt() {
        return operatorSeenAt;
    }

    void noteOperator() {
        operatorSeenAt = Loop.now();
    }

    /** Looks for a write to a lock since this claim was filed. Nearly every such write is an operator's. */
    void look(Claim unanswered, long now) {
        if (now < nextLookAt) return;
        nextLookAt = NEVER;
        Exchange watch = requests.watchLocks(Math.max(unanswered.version, counted), LOOK, this);
        timer.set(now + LOOK + ATTEMPT + requests.link.slack(), () -> {
            watch.cancel();
            nextLookAt = 0;
        });
    }

    @Override
    public void event(JsonNode event) {
        // An ERROR event has no version.
        long version = event.at("/object/metadata/resourceVersion").asLong();
        if (version > 0) noteOperator();
        counted = Math.max(counted, version);
    }

    @Override
    public void ended(Answer answer) {
        timer.cancel();
        nextLookAt = answer.isSuccess() ? 0 : Loop.now() + PAUSE_AFTER_FAILURE;
    }
}
