package dev.dlock.spring;

import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.LockRequest;
import java.lang.System.Logger.Level;
import java.time.Duration;
import org.springframework.dao.CannotAcquireLockException;

/**
 * Serves one {@code LockRegistryLeaderInitiator}, which calls {@code tryLock(heartBeat)} for ever, as a follower and as
 * the leader. With an ordinary lock a follower would file a claim for each call, and a leader would learn of a loss
 * only at its next call, when a rival may lead already.
 */
final class Election {
    private static final String SELECTOR =
            "org.springframework.integration.support.leader.LockRegistryLeaderInitiator$LeaderSelector";
    /** Enough to see past a few proxies around the registry. */
    private static final int FRAMES = 48;
    private static final Duration PAUSE_AFTER_FAILURE = Duration.ofSeconds(3);

    private final Registry registry;
    private final String name;
    /** The latest, or null. The initiator moves to a new thread after an interrupt. */
    private volatile Term term;
    private volatile boolean isFollower;

    Election(Registry registry, String name) {
        this.registry = registry;
        this.name = name;
    }

    /** Whether an initiator is asking for its lock. It calls plain {@code obtain}, so only the stack can tell. */
    static boolean isBeingSetUp() {
        return StackWalker.getInstance().walk(frames -> frames.limit(FRAMES)
                .anyMatch(frame -> frame.getClassName().equals(SELECTOR) && frame.getMethodName().equals("<init>")));
    }

    /** Only the first try gives up, so that the initiator can publish its failure. The next one waits in the queue. */
    boolean poll(Duration heartBeat) throws InterruptedException {
        Owners.Entry entry = registry.owners.own(name);
        if (entry != null) {
            // The candidate may have swallowed the term's interrupt.
            if (Thread.interrupted() || term.isEnding()) throw new InterruptedException("no longer leading " + name);
            entry.count++;
            return true;
        }
        if (term != null) term.noteTry();
        try {
            LockRequest request = registry.request(name, registry.ttl);
            Hold hold = isFollower ? request.acquire() : request.timeout(heartBeat).tryAcquire().orElse(null);
            isFollower = hold == null;
            if (isFollower) return false;
            registry.owners.add(name, hold, registry.ttl);
            term = Term.begin(name, hold, registry.terms);
            return true;
        } catch (DlockException cause) {
            // The initiator hides every exception, and tries again almost at once.
            Registry.LOG.log(Level.WARNING, "cannot take part in the election of " + name + ": " + cause.getMessage());
            Thread.sleep(PAUSE_AFTER_FAILURE.toMillis());
            throw new CannotAcquireLockException(cause.getMessage(), cause);
        }
    }

    /** Takes the last unlock, unless the current thread did not lock by {@link #poll}. */
    boolean resign() {
        return term != null && term.resign();
    }
}
