package dev.dlock.spring;

import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.LockBusyException;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.DataAccessResourceFailureException;

/** A lock that throws what the callers of {@code RedisLockRegistry} expect. The registry keeps its state. */
class RegistryLock implements Lock {
    private static final Duration DEADLOCK_PAUSE = Duration.ofSeconds(1);
    private static final Duration NO_LIMIT = Duration.ofNanos(Long.MAX_VALUE);

    private final Registry registry;
    private final String name;
    /** Null unless this object was made for a {@code LockRegistryLeaderInitiator}. */
    private final Election election;

    RegistryLock(Registry registry, String name, Election election) {
        this.registry = registry;
        this.name = name;
        this.election = election;
    }

    @Override
    public void lock() {
        lock(registry.ttl);
    }

    public void lock(Duration ttl) {
        acquireUninterruptibly(NO_LIMIT, ttl);
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        acquire(NO_LIMIT, registry.ttl);
    }

    @Override
    public boolean tryLock() {
        return acquireUninterruptibly(Duration.ZERO, registry.ttl);
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        Duration waitTime = Duration.ofNanos(Math.max(0, unit.toNanos(time)));
        return election == null ? tryLock(waitTime, registry.ttl) : election.poll(waitTime);
    }

    public boolean tryLock(Duration waitTime, Duration ttl) throws InterruptedException {
        try {
            return acquire(waitTime.isNegative() ? Duration.ZERO : waitTime, ttl);
        } catch (CannotAcquireLockException failure) {
            if (failure.getCause() instanceof LockBusyException busy && busy.isDeadlock()) {
                // A caller that polls may hide the exception, and counts on the wait for its pace.
                Registry.LOG.log(Level.WARNING, busy.getMessage());
                TimeUnit.NANOSECONDS.sleep(Math.min(TimeUnit.NANOSECONDS.convert(waitTime), DEADLOCK_PAUSE.toNanos()));
            }
            throw failure;
        }
    }

    @Override
    public void unlock() {
        Owners.Entry entry = registry.owners.own(name);
        if (entry == null) throw new IllegalStateException("this thread does not hold the lock " + name);
        if (--entry.count > 0) return;
        entry.remove();
        if (election != null && election.resign()) return;
        try {
            entry.hold.close();
        } catch (LockLostException lost) {
            throw new ConcurrentModificationException(lost.getMessage(), lost);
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
        return other instanceof RegistryLock lock && lock.registry == registry && lock.name.equals(name);
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }

    @Override
    public String toString() {
        return "RegistryLock[" + name + "]";
    }

    private boolean acquireUninterruptibly(Duration waitTime, Duration ttl) {
        boolean wasInterrupted = false;
        try {
            while (true) {
                try {
                    return acquire(waitTime, ttl);
                } catch (InterruptedException interrupt) {
                    wasInterrupted = true;
                }
            }
        } finally {
            if (wasInterrupted) Thread.currentThread().interrupt();
        }
    }

    private boolean acquire(Duration waitTime, Duration ttl) throws InterruptedException {
        if (Thread.interrupted()) throw new InterruptedException();
        Owners.Entry entry = registry.owners.own(name);
        if (entry != null) {
            // After a false the caller would not unlock, and taking the lock anew would hide the gap.
            if (!entry.hold.isValid()) {
                throw new CannotAcquireLockException("this thread has lost the lock " + name + ": unlock it first");
            }
            entry.count++;
            return true;
        }
        try {
            LockRequest request = registry.request(name, ttl);
            if (!registry.isRenewing) request = request.withoutRenewal();
            Optional<Hold> hold = waitTime.compareTo(Registry.LONGEST) > 0
                    ? Optional.of(request.acquire())
                    : request.timeout(waitTime).tryAcquire();
            hold.ifPresent(granted -> registry.owners.add(name, granted, ttl));
            return hold.isPresent();
        } catch (DlockException cause) {
            throw new CannotAcquireLockException(cause.getMessage(), cause);
        }
    }
}
