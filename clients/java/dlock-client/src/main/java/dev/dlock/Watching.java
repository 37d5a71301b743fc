package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;

/** Passes on what the watch shows of one claim, and notices when that watch has fallen behind. */
final class Watching {
    private final Feed feed;
    private final Contender contender;
    /** The version at which the claim was taken over, or NONE. */
    private final long adoptedAt;
    /** The newest version of the contender's claim that the watch has shown. */
    private long shown = NONE;
    /** When a reply showed a version that the watch still has not. */
    private long lagSince = NONE;
    private long lagCheckAt;

    Watching(Feed feed, Contender contender, long adoptedAt) {
        this.adoptedAt = adoptedAt;
        this.feed = feed;
        this.contender = contender;
    }

    void show(Claim claim, boolean isDeleted) {
        // If this client had the hold before, its leaving the label looked like a deletion.
        if (isDeleted && claim.version < adoptedAt) return;
        Claim own = contender.claim();
        if (own == null || own.uid.equals(claim.uid)) shown = claim.version;
        contender.observe(claim, isDeleted);
    }

    /** The watch began again. A claim that it does not show soon may have been deleted meanwhile. */
    void noteGap() {
        shown = Math.min(shown, 0);
    }

    void noteDenial(Problem denial) {
        if (shown == NONE) contender.noteWatchDenial(denial);
    }

    /** Has the contender read its claim if the watch seems stalled, and says when to check again. */
    long check(long now) {
        Claim own = contender.claim();
        if (own == null || shown >= own.version) {
            lagSince = NONE;
            return NEVER;
        }
        if (lagSince == NONE) {
            lagSince = now;
            lagCheckAt = now + Feed.SILENCE;
        }
        if (now >= lagCheckAt) {
            // A watch that is only slow is left to catch up: reads by all its claims would slow it further.
            boolean isStalled = feed.replaceIfSilent(now) || now >= lagSince + PATIENCE;
            if (isStalled && feed.mayRead(now)) contender.distrustWatch();
            lagCheckAt = now + Time.clamp(now - lagSince, Feed.SILENCE, PATIENCE);
        }
        return lagCheckAt;
    }
}
