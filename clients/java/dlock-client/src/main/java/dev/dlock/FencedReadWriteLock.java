package dev.dlock;

import java.util.concurrent.locks.ReadWriteLock;

/**
 * A fair {@link ReadWriteLock} across processes, from {@link LockRequest#asReadWriteLock}.
 *
 * <p>A writer may take the read lock and then unlock the write lock. Its hold stays exclusive until it has unlocked
 * both, so other readers wait until then. A reader cannot take the write lock.
 */
public final class FencedReadWriteLock implements ReadWriteLock {
    private final FencedLock readLock;
    private final FencedLock writeLock;

    FencedReadWriteLock(FencedLock readLock, FencedLock writeLock) {
        this.readLock = readLock;
        this.writeLock = writeLock;
    }

    @Override
    public FencedLock readLock() {
        return readLock;
    }

    @Override
    public FencedLock writeLock() {
        return writeLock;
    }
}
