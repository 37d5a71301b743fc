package dev.dlock;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A {@link Lock} that excludes threads in all processes, from {@link LockRequest#asLock}.
 *
 * <p>It is re-entrant for each thread, also across the objects that one client gives for one lock. Unlike a lock in
 * memory it can be lost, which {@link #hold} tells. Re-entering a lost lock throws {@link LockLostException}, and the
 * thread must still unlock as often as it has locked. Each way to lock can throw what {@link LockRequest#acquire} does.
 * A try throws for a deadlock too, since after a false the caller would try again at once, and for ever.
 */
public final class FencedLock implements Lock {
    private final LockRequest request;
    private final ThreadHolds holds;
    private final String key;
    private final boolean isShared;

    FencedLock(LockRequest request) {
        this.request = request;
        this.holds = request.session().threadHolds;
        this.key = request.lockObject();
        this.isShared = request.spec().isShared();
    }

    /**
     * Waits for the lock. An interrupt does not end the wait or cost its place, and is kept.
     *
     * @throws IllegalMonitorStateException if this is a write lock, and the thread has only the read lock
     */
    @Override
    public void lock() {
        if (!reenter()) enter(request.acquireUninterruptibly());
    }

    /**
     * Waits for the lock, or leaves the queue at an interrupt.
     *
     * @throws IllegalMonitorStateException if this is a write lock, and the thread has only the read lock
     */
    @Override
    public void lockInterruptibly() throws InterruptedException {
        if (Thread.interrupted()) throw new InterruptedException();
        if (!reenter()) enter(request.acquire());
    }

    /** Takes the lock if it is free and nobody waits for it. That takes a request, which no interrupt ends. */
    @Override
    public boolean tryLock() {
        if (wouldUpgrade()) return false;
        try {
            if (!reenter()) enter(request.timeout(Duration.ZERO).acquireUninterruptibly());
            return true;
        } catch (LockBusyException busy) {
            if (busy.isDeadlock()) throw busy;
            return false;
        }
    }

    /** Waits this long for the lock. A time above 720 hours is no limit. */
    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        Duration limit = Duration.ofNanos(Math.max(0, unit.toNanos(time)));
        if (Thread.interrupted()) throw new InterruptedException();
        if (wouldUpgrade()) return false;
        try {
            if (!reenter()) enter((limit.compareTo(Span.LONGEST) > 0 ? request : request.timeout(limit)).acquire());
            return true;
        } catch (LockBusyException busy) {
            if (busy.isDeadlock()) throw busy;
            return false;
        }
    }

    /**
     * Undoes one lock, even if it throws what {@link Hold#close} does. The last one closes the hold.
     *
     * @throws IllegalMonitorStateException if the current thread has not locked it
     * @throws LockLostException if the lock was lost
     */
    @Override
    public void unlock() {
        ThreadHolds.Entry entry = ownEntry();
        count(entry, -1);
        if (entry.reads + entry.writes > 0) {
            if (!entry.hold.caller.isHandedOver) entry.hold.checkValid();
        } else {
            holds.remove(key);
            entry.hold.close();
        }
    }

    /**
     * Not supported.
     *
     * @throws UnsupportedOperationException always
     */
    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a distributed lock has no conditions");
    }

    /**
     * The current thread's hold, for its token and its validity.
     *
     * @throws IllegalMonitorStateException if the current thread has not locked it
     */
    public Hold hold() {
        return ownEntry().hold;
    }

    /** How often the current thread must unlock it. That does not change when the lock is lost. */
    public int holdCount() {
        ThreadHolds.Entry entry = holds.get(key);
        if (entry == null) return 0;
        return isShared ? entry.reads : entry.writes;
    }

    @Override
    public String toString() {
        return "FencedLock[" + Text.printable(request.spec().lock()) + (isShared ? ", shared]" : "]");
    }

    private boolean wouldUpgrade() {
        return !isShared && holds.get(key) != null && holdCount() == 0;
    }

    private boolean reenter() {
        ThreadHolds.Entry entry = holds.get(key);
        if (entry == null) return false;
        if (wouldUpgrade()) {
            throw new IllegalMonitorStateException(this + " would wait for this thread: unlock its read lock first");
        }
        entry.hold.checkValid();
        count(entry, 1);
        return true;
    }

    private void enter(Hold hold) {
        try {
            count(holds.add(key, hold), 1);
        } catch (Error outOfMemory) {
            hold.close();
            throw outOfMemory;
        }
    }

    private void count(ThreadHolds.Entry entry, int change) {
        if (isShared) {
            entry.reads += change;
        } else {
            entry.writes += change;
        }
    }

    private ThreadHolds.Entry ownEntry() {
        if (holdCount() == 0) throw new IllegalMonitorStateException("this thread does not hold " + this);
        return holds.get(key);
    }
}
