package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.Hold;
import dev.dlock.InvalidException;
import dev.dlock.shedlock.DlockLockProvider;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.Test;

/** What ShedLock expects of a provider. */
class ProviderTest {
    private static final Duration BRIEF = ofSeconds(3);
    private static final Duration LONG = ofHours(1);

    private final String task = newLockName();
    private final String name = "jobs:" + task;
    private final DlockLockProvider provider = new DlockLockProvider(CLIENT, "jobs:");

    @Test
    void lockIsATryAndNotReentrant() throws Exception {
        SimpleLock lock = lock(LONG, Duration.ZERO).orElseThrow();
        assertEquals(Optional.empty(), lock(LONG, Duration.ZERO));
        lock.unlock();
        eventually("the lock is free", () -> Cluster.isFree(name));

        Thread.currentThread().interrupt();
        assertTrue(lock(LONG, Duration.ZERO).isEmpty() && Thread.interrupted());
    }

    @Test
    void aHungTaskLosesItsLockAfterLockAtMostFor() throws Exception {
        long began = System.nanoTime();
        SimpleLock hung = lock(BRIEF, Duration.ZERO).orElseThrow();
        Cluster.assertFreeButNotBefore(BRIEF, began, name);
        try (Hold next = Cluster.RIVAL.lock(name).acquire()) {
            hung.unlock();
            assertTrue(next.isValid() && !Cluster.isFree(name));
        }
    }

    @Test
    void extendingRetiresTheOldHandleAndCanShorten() throws Exception {
        SimpleLock first = lock(ofMinutes(5), Duration.ZERO).orElseThrow();
        SimpleLock longer = first.extend(LONG, Duration.ZERO).orElseThrow();
        assertThrows(IllegalStateException.class, first::unlock);
        assertEquals(List.of("1h"), claimsOn(name, ".status.ttl"));
        assertFalse(Cluster.isFree(name));

        long began = System.nanoTime();
        SimpleLock shorter = longer.extend(BRIEF, Duration.ZERO).orElseThrow();
        Cluster.assertFreeButNotBefore(BRIEF, began, name);
        assertEquals(Optional.empty(), shorter.extend(LONG, Duration.ZERO));
    }

    @Test
    void lockAtLeastForCountsFromTheLockOrItsExtension() throws Exception {
        long began = System.nanoTime();
        String other = newLockName();
        SimpleLock extended = provider.lock(configuration(other, LONG, Duration.ZERO)).orElseThrow();
        lock(LONG, BRIEF).orElseThrow().unlock();
        Cluster.assertFreeButNotBefore(BRIEF, began, name);

        began = System.nanoTime();
        extended.extend(LONG, BRIEF).orElseThrow().unlock();
        Cluster.assertFreeButNotBefore(BRIEF, began, "jobs:" + other);
    }

    @Test
    void durationsOutOfRangeAreMovedIntoItOrRejected() throws Exception {
        assertInstanceOf(InvalidException.class,
                assertThrows(LockException.class, () -> lock(ofDays(365), ofDays(365))).getCause());
        SimpleLock lock = lock(ofDays(365), Duration.ZERO).orElseThrow();
        assertEquals(List.of("720h"), claimsOn(name, ".spec.ttl"));
        lock.unlock();
    }

    @Test
    void theProviderEndsAHoldThatIsShorterThanAnyTtl() throws Exception {
        long began = System.nanoTime();
        SimpleLock hung = lock(ofMillis(200), Duration.ZERO).orElseThrow();
        Cluster.assertFreeButNotBefore(ofMillis(200), began, name);
        assertEquals(List.of("the task outlasted its lockAtMostFor of 200 ms"), claimsOn(name, ".spec.abandon"));
        hung.unlock();
    }

    private Optional<SimpleLock> lock(Duration atMost, Duration atLeast) {
        return provider.lock(configuration(task, atMost, atLeast));
    }

    private static LockConfiguration configuration(String task, Duration atMost, Duration atLeast) {
        return new LockConfiguration(Instant.now(), task, atMost, atLeast);
    }
}
