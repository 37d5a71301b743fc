package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.RIVAL;
import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static dev.dlock.tests.Cluster.newLockName;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.FencedLock;
import dev.dlock.FencedReadWriteLock;
import dev.dlock.Hold;
import dev.dlock.LockLostException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** The contracts of Lock and ReadWriteLock. */
class FencedLockTest {
    private final String name = newLockName();
    private final FencedLock lock = CLIENT.lock(name).asLock();
    private int unguardedCount;

    @Test
    void threadsOfOneClientExcludeEachOther() throws Exception {
        Callable<Void> count = () -> {
            for (int i = 0; i < 5; i++) {
                lock.lock();
                int before = unguardedCount;
                Thread.sleep(10);
                unguardedCount = before + 1;
                lock.unlock();
            }
            return null;
        };
        for (var thread : List.of(inBackground(count), inBackground(count), inBackground(count))) thread.result();
        assertEquals(15, unguardedCount);
    }

    @Test
    void onlyItsOwnerReentersAndUnlocks() throws Exception {
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
        lock.lock();
        assertTrue(CLIENT.lock(name).asLock().tryLock());
        assertTrue(lock.tryLock(Long.MAX_VALUE, TimeUnit.DAYS));
        assertEquals(3, lock.holdCount());
        assertEquals(List.of(Long.toString(lock.hold().token())), claimsOn(name, ".status.token"));

        assertFalse(inBackground(() -> lock.tryLock() || lock.tryLock(-1, TimeUnit.SECONDS)).result());
        assertInstanceOf(IllegalMonitorStateException.class, inBackground(Executors.callable(lock::unlock)).failure());
        assertInstanceOf(IllegalMonitorStateException.class, inBackground(lock::hold).failure());
        lock.unlock();
        lock.unlock();
        assertFalse(Cluster.isFree(name));
        lock.unlock();
        eventually("the lock is free", () -> Cluster.isFree(name));
        assertThrows(UnsupportedOperationException.class, lock::newCondition);
    }

    @Test
    void lockKeepsItsPlaceAndTheFlagThroughAnInterrupt() throws Exception {
        Hold rival = RIVAL.lock(name).acquire();
        var waiter = inBackground(() -> {
            lock.lock();
            String claim = lock.hold().claim();
            lock.unlock();
            assertTrue(lock.tryLock() && Thread.interrupted());
            lock.unlock();
            return claim;
        });
        Cluster.awaitWaiter(name);
        List<String> claims = claimsOn(name, ".metadata.name");
        waiter.thread().interrupt();
        rival.close();
        assertTrue(claims.contains(waiter.result()));
    }

    @Test
    void theInterruptibleWaysLeaveTheQueue() throws Exception {
        lock.lock();
        Callable<Boolean> untimed = () -> {
            lock.lockInterruptibly();
            return true;
        };
        for (Callable<Boolean> way : List.of(untimed, () -> lock.tryLock(1000, TimeUnit.DAYS))) {
            var waiter = inBackground(way);
            Cluster.awaitWaiter(name);
            waiter.thread().interrupt();
            assertInstanceOf(InterruptedException.class, waiter.failure());
            eventually("its claim is gone", () -> claimsOn(name, ".status.phase").equals(List.of("Held")));

            Thread.currentThread().interrupt();
            assertThrows(InterruptedException.class, way::call);
        }
        assertEquals(1, lock.holdCount());
        lock.unlock();
    }

    @Test
    void aLostLockIsNotReenteredAndThrowsAtEachUnlock() throws Exception {
        lock.lock();
        lock.lock();
        long token = lock.hold().token();
        Cluster.revoke(lock.hold());
        assertThrows(LockLostException.class, lock::lock);
        assertThrows(LockLostException.class, lock::tryLock);
        assertThrows(LockLostException.class, lock::unlock);
        assertThrows(LockLostException.class, lock::unlock);
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
        lock.lock();
        assertTrue(lock.hold().token() > token);
        lock.unlock();
    }

    @Test
    void readersShareAndCannotUpgrade() throws Exception {
        FencedReadWriteLock both = CLIENT.lock(name).asReadWriteLock();
        both.readLock().lock();
        RIVAL.lock(name).shared().tryAcquire().orElseThrow().close();
        assertFalse(Cluster.isFree(name));
        assertThrows(IllegalMonitorStateException.class, both.writeLock()::lock);
        assertThrows(IllegalMonitorStateException.class, both.writeLock()::unlock);
        assertFalse(both.writeLock().tryLock() || both.writeLock().tryLock(1, TimeUnit.DAYS));
        both.readLock().unlock();
        eventually("the lock is free", () -> Cluster.isFree(name));
    }

    @Test
    void aWriterDowngradesWithNoGap() throws Exception {
        FencedReadWriteLock both = CLIENT.lock(name).asReadWriteLock();
        both.writeLock().lock();
        assertEquals(Optional.empty(), RIVAL.lock(name).shared().tryAcquire());
        var nextWriter = inBackground(() -> RIVAL.lock(name).acquire());
        Cluster.awaitWaiter(name);
        both.readLock().lock();
        both.writeLock().unlock();
        assertThrows(IllegalMonitorStateException.class, both.writeLock()::lock);
        assertTrue(both.readLock().hold().isValid() && claimsOn(name, ".status.phase").contains("Waiting"));
        both.readLock().unlock();
        nextWriter.result().close();
    }
}
