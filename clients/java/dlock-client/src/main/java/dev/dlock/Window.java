package dev.dlock;

import static dev.dlock.Time.NONE;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/**
 * The time in which a client may act on its claim.
 *
 * <p>Once it has seen Held with no acknowledgement awaited, that is until status.ttl after it sent the last write that
 * counts. Answers and sightings may come in any order.
 */
final class Window {
    /** Forgetting a write only shortens the window, and a confirmation lags by a write or two. */
    private static final int WRITES_KEPT = 4;

    private record Write(long generation, long sent) {}

    private final List<Write> uncounted = new ArrayList<>();
    /** NONE until the claim is seen Held. */
    private long ttl = NONE;
    /** The highest status.confirmedGeneration seen. */
    private long confirmed = NONE;
    private long start = NONE;
    private boolean isClosed;

    /** Takes the answer to this client's own create or renewal. */
    void answered(long sent, Claim answer) {
        if (!isClosed && answer.phase != Claim.Phase.REVOKED) {
            if (uncounted.size() == WRITES_KEPT) uncounted.remove(0);
            uncounted.add(new Write(answer.generation, sent));
        }
        saw(answer);
    }

    /** Takes the claim as a watch or a read showed it. */
    void saw(Claim claim) {
        if (claim.isOver() || claim.hasEndedUncleanly()) close();
        if (isClosed) return;
        confirmed = Math.max(confirmed, claim.confirmedGeneration());
        if (claim.phase == Claim.Phase.HELD && claim.ttlInForce != null && !claim.awaitsAcknowledgement()) {
            // A TTL only grows, so a shorter one is from an older version.
            ttl = Math.max(ttl, claim.ttlInForce.nanos());
        }
        // Only a Held claim tells whether its lock has a backend.
        if (ttl == NONE) return;
        for (Iterator<Write> writes = uncounted.iterator(); writes.hasNext();) {
            Write write = writes.next();
            if (confirmed == NONE || write.generation <= confirmed) {
                start = Math.max(start, write.sent);
                writes.remove();
            }
        }
    }

    /** Ends the window for good. */
    void close() {
        isClosed = true;
        start = NONE;
    }

    /** Whether nobody else can have the permit. A revoked holder may use what is left to stop. */
    boolean mayAct(long now) {
        return now < deadline();
    }

    /** When the last write that counts was sent. NONE before the window opens and once it is closed. */
    long start() {
        return start;
    }

    /** A window that is not open leaves no time. */
    long deadline() {
        return start == NONE ? 0 : Time.after(start, ttl);
    }
}
