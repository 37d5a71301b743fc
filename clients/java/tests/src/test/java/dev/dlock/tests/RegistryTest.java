package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.RIVAL;
import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.Hold;
import dev.dlock.spring.DlockLockRegistry;
import java.lang.ref.WeakReference;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.DistributedLock;

/** What the callers of RedisLockRegistry rely on. */
class RegistryTest {
    private final String prefix = newLockName();
    private final String name = prefix + ":key";
    private final DlockLockRegistry registry = new DlockLockRegistry(CLIENT, prefix);

    @Test
    void allObjectsForOneKeyAreOneReentrantLock() throws Exception {
        assertEquals(registry.obtain("key"), registry.obtain("key"));
        registry.obtain("key").lock();
        registry.executeLocked("key", () -> assertEquals(List.of("1m"), claimsOn(name, ".spec.ttl")));
        assertFalse(Cluster.isFree(name));
        var stranger = inBackground(Executors.callable(() -> registry.obtain("key").unlock()));
        assertInstanceOf(IllegalStateException.class, stranger.failure());
        registry.expireUnusedOlderThan(0);
        registry.obtain("key").unlock();
        eventually("the lock is free", () -> Cluster.isFree(name));
        assertThrows(IllegalArgumentException.class, () -> registry.obtain(42));
        assertThrows(CannotAcquireLockException.class, () -> registry.obtain("bad\n").lock());
    }

    @Test
    void aBusyLockIsFalseOrATimeOut() throws Exception {
        Hold rival = RIVAL.lock(name).acquire();
        DistributedLock lock = registry.obtain("key");
        assertFalse(lock.tryLock() || lock.tryLock(ofMillis(50), ofMillis(1)));
        assertThrows(TimeoutException.class, () -> registry.executeLocked("key", ofMillis(50), () -> "it ran"));
        rival.close();
        assertTrue(lock.tryLock(ofDays(1000), ofDays(1000)));
        assertEquals(List.of("720h"), claimsOn(name, ".spec.ttl"));
        lock.unlock();
    }

    @Test
    void anyThreadRenewsALockWhileItIsHeld() throws Exception {
        assertThrows(IllegalStateException.class, () -> registry.renewLock("key"));
        registry.obtain("key").lock(ofSeconds(30));
        inBackground(Executors.callable(() -> registry.renewLock("key", ofHours(1)))).result();
        registry.renewLock("key");
        assertTrue(registry.hold("key").validFor().orElseThrow().toMinutes() > 30);
        registry.obtain("key").unlock();
        assertThrows(IllegalStateException.class, () -> registry.renewLock("key"));
    }

    @Test
    void aLostLockThrowsAtItsLastUnlock() throws Exception {
        DistributedLock lock = registry.obtain("key");
        lock.lockInterruptibly();
        lock.lock();
        Cluster.revoke(registry.hold("key"));
        assertThrows(IllegalStateException.class, () -> registry.renewLock("key"));
        assertThrows(CannotAcquireLockException.class, lock::tryLock);
        lock.unlock();
        assertThrows(ConcurrentModificationException.class, lock::unlock);
        assertThrows(IllegalStateException.class, lock::unlock);
    }

    @Test
    void nothingIsKeptOfALockThatWasUnlocked() throws Exception {
        var hold = registry.executeLocked("key", () -> new WeakReference<>(registry.hold("key")));
        eventually("the hold is garbage", () -> {
            System.gc();
            return hold.get() == null;
        });
    }

    @Test
    void aLeaderThatLosesItsLockIsElectedAgain() throws Exception {
        var leader = new LockRegistryLeaderInitiator(registry);
        String lock = prefix + ":leader";
        leader.setHeartBeatMillis(50);
        leader.start();
        try {
            eventually("it leads", leader.getContext()::isLeader);
            String first = claimsOn(lock, ".metadata.name").get(0);
            Cluster.kubectl("delete", "lockclaim", first);
            eventually("it leads anew", () -> claimsOn(lock, ".status.phase").contains("Held")
                    && leader.getContext().isLeader());
        } finally {
            leader.stop();
        }
    }
}
