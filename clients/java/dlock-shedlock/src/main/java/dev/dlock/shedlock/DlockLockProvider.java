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
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;

/**
 * A lock provider for ShedLock.
 *
 * <p>{@code lockAtLeastFor} is the hold's {@code minHold}, of at most 720 h. {@code lockAtMostFor} is its TTL, of at
 * most 720 h. The hold is not renewed, so the lock is free after that even if the task hangs. The shortest TTL is 1 s,
 * so the provider itself ends a shorter hold.
 */
public final class DlockLockProvider implements ExtensibleLockProvider {
    private static final Logger LOG = System.getLogger(DlockLockProvider.class.getName());
    private static final Duration SHORTEST_TTL = Duration.ofSeconds(1);
    private static final Duration LONGEST_TTL = Duration.ofHours(720);
    /** The operator frees an abandoned lock a moment later, which must not make this process skip its next run. */
    private static final Duration TIME_TO_FREE = Duration.ofMillis(500);
    private static final Executor ENDINGS = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, "dlock-shedlock");
        thread.setDaemon(true);
        return thread;
    });

    private final DlockClient client;
    private final String prefix;
    /** The holds below the shortest TTL, by ShedLock's name, for as long as that TTL. */
    private final Map<String, TaskLock> brief = new ConcurrentHashMap<>();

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
        TaskLock earlier = brief.get(configuration.getName());
        boolean followsOverdue = earlier != null && earlier.endIfOverdue();
        return take(configuration, null, followsOverdue ? TIME_TO_FREE : Duration.ZERO);
    }

    /** {@code extended} is the lock whose place the new one takes, or null. */
    private Optional<SimpleLock> take(LockConfiguration configuration, TaskLock extended, Duration wait) {
        long now = System.nanoTime();
        long firstAsked = extended == null ? now : extended.firstAsked;
        try {
            LockRequest request = client.lock(prefix + configuration.getName()).ttl(ttl(configuration)).timeout(wait);
            if (extended != null) request = request.reenter(extended.hold);
            // A re-entry's minHold counts from the first grant.
            Duration atLeast = configuration.getLockAtLeastFor();
            if (!atLeast.isZero()) request = request.minHold(atLeast.plusNanos(now - firstAsked));
            return request.withoutRenewal().tryAcquire().map(hold -> begin(configuration, hold, firstAsked));
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            return Optional.empty();
        } catch (DlockException cause) {
            if (extended != null && !extended.hold.isValid()) return Optional.empty();
            throw new LockException(cause.getMessage(), cause);
        }
    }

    private TaskLock begin(LockConfiguration configuration, Hold hold, long firstAsked) {
        var lock = new TaskLock(configuration, hold, firstAsked);
        if (lock.isBrief()) {
            brief.put(configuration.getName(), lock);
            after(configuration.getLockAtMostFor(), lock::endIfOverdue);
            after(SHORTEST_TTL, () -> brief.remove(configuration.getName(), lock));
        }
        return lock;
    }

    private static void after(Duration delay, Runnable step) {
        CompletableFuture.delayedExecutor(delay.toNanos(), TimeUnit.NANOSECONDS, ENDINGS).execute(step);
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
        private final long granted = System.nanoTime();
        private boolean isAbandoned;

        TaskLock(LockConfiguration configuration, Hold hold, long firstAsked) {
            super(configuration);
            this.hold = hold;
            this.firstAsked = firstAsked;
        }

        boolean isBrief() {
            return lockConfiguration.getLockAtMostFor().compareTo(SHORTEST_TTL) < 0;
        }

        /** Ends a brief hold as an expiry would, with its work unfinished. Says whether it has ended so. */
        synchronized boolean endIfOverdue() {
            Duration atMost = lockConfiguration.getLockAtMostFor();
            boolean isOverdue = isBrief() && System.nanoTime() - granted >= atMost.toNanos();
            if (!isOverdue || !hold.isValid()) return isAbandoned;
            isAbandoned = true;
            String why = "the task outlasted its lockAtMostFor of " + atMost.toMillis() + " ms";
            try {
                hold.abandon(why);
                LOG.log(Level.WARNING, "gave up the lock " + prefix + lockConfiguration.getName() + ": " + why);
            } catch (DlockException cause) {
                LOG.log(Level.WARNING, cause.getMessage());
            }
            return true;
        }

        @Override
        protected void doUnlock() {
            endIfOverdue();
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
            endIfOverdue();
            Optional<SimpleLock> successor = Optional.empty();
            if (hold.isValid()) successor = take(configuration, this, Duration.ZERO);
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
