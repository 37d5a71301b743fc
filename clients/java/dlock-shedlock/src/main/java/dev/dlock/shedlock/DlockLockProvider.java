package dev.dlock.shedlock;

import static java.util.Objects.requireNonNull;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Optional;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;

/**
 * A lock provider for ShedLock.
 *
 * <p>{@code lockAtLeastFor} is the hold's {@code minHold}, of at most 720 h. {@code lockAtMostFor} is its TTL, moved
 * into the range from 1 s to 720 h. The hold is not renewed, so the lock is free after that even if the task hangs.
 */
public final class DlockLockProvider implements ExtensibleLockProvider {
    private static final Logger LOG = System.getLogger(DlockLockProvider.class.getName());
    private static final Duration SHORTEST_TTL = Duration.ofSeconds(1);
    private static final Duration LONGEST_TTL = Duration.ofHours(720);

    private final DlockClient client;
    private final String prefix;

    /** Each lock has ShedLock's name for it. The caller closes the client. */
    public DlockLockProvider(DlockClient client) {
        this(client, "");
    }

    /** Each lock's name begins with this text, such as {@code billing:}. */
    public DlockLockProvider(DlockClient client, String prefix) {
        this.client = requireNonNull(client, "client");
        this.prefix = requireNonNull(prefix, "prefix");
    }

    /**
     * Takes the lock if it is free. It is not re-entrant. An interrupt gives no lock, and is kept.
     *
     * @throws LockException for any obstacle but a busy lock, with a {@link DlockException} as its cause
     */
    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        return take(configuration, null);
    }

    /** {@code extended} is the lock whose place the new one takes, or null. */
    private Optional<SimpleLock> take(LockConfiguration configuration, TaskLock extended) {
        long now = System.nanoTime();
        long firstAsked = extended == null ? now : extended.firstAsked;
        try {
            LockRequest request = client.lock(prefix + configuration.getName()).ttl(ttl(configuration));
            if (extended != null) request = request.reenter(extended.hold);
            // A re-entry's minHold counts from the first grant.
            Duration atLeast = configuration.getLockAtLeastFor();
            if (!atLeast.isZero()) request = request.minHold(atLeast.plusNanos(now - firstAsked));
            return request.withoutRenewal().tryAcquire().map(hold -> new TaskLock(configuration, hold, firstAsked));
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            return Optional.empty();
        } catch (DlockException cause) {
            if (extended != null && !extended.hold.isValid()) return Optional.empty();
            throw new LockException(cause.getMessage(), cause);
        }
    }

    private static Duration ttl(LockConfiguration configuration) {
        Duration atMost = configuration.getLockAtMostFor();
        if (atMost.compareTo(SHORTEST_TTL) < 0) return SHORTEST_TTL;
        return atMost.compareTo(LONGEST_TTL) > 0 ? LONGEST_TTL : atMost;
    }

    private final class TaskLock extends AbstractSimpleLock {
        private final Hold hold;
        /** On the clock of {@link System#nanoTime}. */
        private final long firstAsked;

        TaskLock(LockConfiguration configuration, Hold hold, long firstAsked) {
            super(configuration);
            this.hold = hold;
            this.firstAsked = firstAsked;
        }

        @Override
        protected void doUnlock() {
            try {
                hold.close();
            } catch (LockLostException lost) {
                // To ShedLock it is no failure of the task if that outlasts lockAtMostFor.
                LOG.log(Level.WARNING, lost.getMessage());
            } catch (DlockException cause) {
                throw new LockException(cause.getMessage(), cause);
            }
        }

        /** A re-entry takes over, since a hold's own TTL cannot shrink and its minHold cannot change. */
        @Override
        protected Optional<SimpleLock> doExtend(LockConfiguration configuration) {
            Optional<SimpleLock> successor = hold.isValid() ? take(configuration, this) : Optional.empty();
            try {
                // Without a successor the task may still run, so its hold is left to its TTL.
                if (successor.isPresent() || !hold.isValid()) hold.close();
            } catch (DlockException cause) {
                LOG.log(Level.WARNING, cause.getMessage());
            }
            return successor;
        }
    }
}
