package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.RIVAL;
import static dev.dlock.tests.Cluster.SHORT_TTL;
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
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.Hold;
import dev.dlock.spring.DlockLockRegistry;
import java.lang.ref.WeakReference;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.leader.Context;
import org.springframework.integration.leader.DefaultCandidate;
import org.springframework.integration.leader.event.OnFailedToAcquireMutexEvent;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.DistributedLock;

/** What the callers of RedisLockRegistry rely on. */
class RegistryTest {
    private final String prefix = newLockName();
    private final String name = prefix + ":key";
    private final DlockLockRegistry registry = new DlockLockRegistry(CLIENT, prefix);

    @Test
    void aKeyGivesOneReentrantLock() throws Exception {
        assertSame(registry.obtain("key"), registry.obtain("key"));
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
    void twoRegistriesOnOneClientExcludeEachOther() throws Exception {
        DistributedLock other = new DlockLockRegistry(CLIENT, prefix).obtain("key");
        registry.executeLocked("key", () -> {
            assertFalse(other.tryLock());
            assertThrows(IllegalStateException.class, other::unlock);
        });
        other.lock();
        other.unlock();
    }

    @Test
    void anInterruptEndsOnlyAnInterruptibleWait() throws Exception {
        Hold rival = RIVAL.lock(name).acquire();
        DistributedLock lock = registry.obtain("key");
        Thread.currentThread().interrupt();
        assertThrows(InterruptedException.class, lock::lockInterruptibly);
        var waiter = inBackground(() -> {
            lock.lock();
            lock.unlock();
            return Thread.interrupted();
        });
        Cluster.awaitWaiter(name);
        waiter.thread().interrupt();
        rival.close();
        assertTrue(waiter.result());
    }

    /** The three wait out one TTL together. */
    @Test
    void aLockIsRenewedOnlyWhileItsThreadLivesAndRenewalIsOn() throws Exception {
        var unrenewed = new DlockLockRegistry(CLIENT, prefix);
        unrenewed.setRenewing(false);
        long began = System.nanoTime();
        registry.obtain("live").lock(SHORT_TTL);
        unrenewed.obtain("off").lock(SHORT_TTL);
        var orphan = inBackground(() -> {
            registry.obtain("dead").lock(SHORT_TTL);
            return new WeakReference<>(registry.hold("dead"));
        }).result();

        Cluster.assertFreeButNotBefore(SHORT_TTL, began, prefix + ":dead");
        Cluster.assertFreeButNotBefore(SHORT_TTL, began, prefix + ":off");
        assertThrows(ConcurrentModificationException.class, unrenewed.obtain("off")::unlock);
        registry.obtain("live").unlock();
        assertCollected(orphan);
    }

    @Test
    void withRenewalOffRenewLockKeepsALongerTtlGoing() throws Exception {
        registry.setRenewing(false);
        registry.obtain("key").lock(ofHours(1));
        List<String> before = claimsOn(name, ".spec.renewTime");
        registry.renewLock("key");
        assertNotEquals(before, claimsOn(name, ".spec.renewTime"));
        registry.obtain("key").unlock();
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
        assertCollected(hold);
        assertCollected(new WeakReference<>(registry.obtain("key")));
    }

    @Test
    void aLeaderThatLosesItsLockIsElectedAgain() throws Exception {
        var terms = new AtomicInteger();
        var latest = new AtomicReference<Hold>();
        var leader = new LockRegistryLeaderInitiator(registry, new DefaultCandidate("a", "key") {
            @Override
            public void onGranted(Context context) {
                latest.set(registry.hold("key"));
                terms.incrementAndGet();
            }
        });
        leader.setApplicationEventPublisher(event -> { });
        leader.start();
        try {
            eventually("it leads", () -> terms.get() == 1);
            Cluster.kubectl("delete", "lockclaim", latest.get().claim());
            eventually("it leads anew", () -> terms.get() == 2 && leader.getContext().isLeader());
            Cluster.revoke(latest.get());
            eventually("it leads a third time", () -> terms.get() == 3 && leader.getContext().isLeader());
        } finally {
            leader.stop();
        }
        eventually("the lock is free", () -> Cluster.isFree(name));
    }

    @Test
    void aFollowerKeepsOneClaimInTheQueue() throws Exception {
        Hold rival = RIVAL.lock(name).acquire();
        var failures = new AtomicInteger();
        var follower = new LockRegistryLeaderInitiator(registry, new DefaultCandidate("a", "key"));
        follower.setHeartBeatMillis(1);
        follower.setPublishFailedEvents(true);
        follower.setApplicationEventPublisher(event -> {
            if (event instanceof OnFailedToAcquireMutexEvent) failures.incrementAndGet();
        });
        follower.start();
        try {
            eventually("it has failed twice, or waits without a limit", () -> failures.get() > 1
                    || claimsOn(name, ".spec.waitTimeout").equals(List.of("", "")));
            Cluster.awaitWaiter(name);
            rival.close();
            eventually("it leads", follower.getContext()::isLeader);
            assertEquals(1, failures.get());
        } finally {
            follower.stop();
        }
    }

    private static void assertCollected(WeakReference<?> reference) {
        eventually("it is garbage", () -> {
            System.gc();
            return reference.get() == null;
        });
    }
}
