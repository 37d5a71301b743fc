package dev.dlock.spring;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.FencedLock;
import dev.dlock.Hold;
import dev.dlock.LockBusyException;
import dev.dlock.LockLostException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.DataAccessResourceFailureException;
import org.springframework.integration.support.locks.DistributedLock;

/** A {@link FencedLock} that throws what the callers of {@code RedisLockRegistry} expect. */
final class RegistryLock implements DistributedLock {
    private static final Logger LOG = System.getLogger(DlockLockRegistry.class.getName());
    private static final Duration DEADLOCK_PAUSE = Duration.ofSeconds(1);
    private static final Duration SHORTEST_TTL = Duration.ofSeconds(1);
    private static final Duration LONGEST_TTL = Duration.ofHours(720);

    private interface Attempt<E extends Exception> {
        boolean on(FencedLock lock) throws E;
    }

    private final DlockClient client;
    private final String name;
    private final Duration defaultTtl;
    private final Map<String, Hold> held;

    RegistryLock(DlockClient client, String name, Duration defaultTtl, Map<String, Hold> held) {
        this.client = client;
        this.name = name;
        this.defaultTtl = defaultTtl;
        this.held = held;
    }

    static Duration inRange(Duration ttl) {
        if (ttl.compareTo(SHORTEST_TTL) < 0) return SHORTEST_TTL;
        return ttl.compareTo(LONGEST_TTL) > 0 ? LONGEST_TTL : ttl;
    }

    @Override
    public void lock() {
        lock(defaultTtl);
    }

    @Override
    public void lock(Duration ttl) {
        acquire(ttl, lock -> {
            lock.lock();
            return true;
        });
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        acquire(defaultTtl, lock -> {
            lock.lockInterruptibly();
            return true;
        });
    }

    @Override
    public boolean tryLock() {
        return acquire(defaultTtl, FencedLock::tryLock);
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        return tryLock(Duration.ofNanos(unit.toNanos(time)), defaultTtl);
    }

    @Override
    public boolean tryLock(Duration waitTime, Duration ttl) throws InterruptedException {
        long nanos = TimeUnit.NANOSECONDS.convert(waitTime);
        return acquire(ttl, lock -> {
            try {
                return lock.tryLock(nanos, TimeUnit.NANOSECONDS);
            } catch (LockBusyException deadlock) {
                // LockRegistryLeaderInitiator hides every exception, and tries again almost at once.
                LOG.log(Level.WARNING, deadlock.getMessage());
                TimeUnit.NANOSECONDS.sleep(Math.min(nanos, DEADLOCK_PAUSE.toNanos()));
                throw deadlock;
            }
        });
    }

    @Override
    public void unlock() {
        FencedLock lock = client.lock(name).asLock();
        if (lock.holdCount() == 0) throw new IllegalStateException("this thread does not hold the lock " + name);
        boolean isLast = lock.holdCount() == 1;
        if (isLast) held.remove(name, lock.hold());
        try {
            lock.unlock();
        } catch (LockLostException lost) {
            if (isLast) throw new ConcurrentModificationException(lost.getMessage(), lost);
        } catch (DlockException cause) {
            throw new DataAccessResourceFailureException(cause.getMessage(), cause);
        }
    }

    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a distributed lock has no conditions");
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof RegistryLock lock && lock.held == held && lock.name.equals(name);
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }

    @Override
    public String toString() {
        return "RegistryLock[" + name + "]";
    }

    /** Re-entering a lost lock throws too. After a false, LockRegistryLeaderInitiator would never unlock it. */
    private <E extends Exception> boolean acquire(Duration ttl, Attempt<E> attempt) throws E {
        try {
            FencedLock lock = client.lock(name).ttl(inRange(ttl)).asLock();
            if (!attempt.on(lock)) return false;
            held.put(name, lock.hold());
            return true;
        } catch (DlockException cause) {
            throw new CannotAcquireLockException(cause.getMessage(), cause);
        }
    }
}
