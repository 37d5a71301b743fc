package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static java.time.Duration.ofHours;
import static java.util.concurrent.TimeUnit.HOURS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.FencedLock;
import dev.dlock.LockBusyException;
import dev.dlock.shedlock.DlockLockProvider;
import dev.dlock.spring.DlockLockRegistry;
import java.time.Duration;
import java.time.Instant;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.Test;
import org.springframework.dao.CannotAcquireLockException;

/** Asking for the lock whose claim hack/clients.sh has put into DLOCK_CLAIM. */
class EnclosedTest {
    private static final String NAME = "around-the-tests";

    @Test
    void aLockThrowsUnlessItEntersTheEnclosingHold() {
        FencedLock lock = CLIENT.lock(NAME).asLock();
        assertEquals("Deadlock", assertThrows(LockBusyException.class, lock::lock).reason());
        assertEquals("Deadlock", assertThrows(LockBusyException.class, () -> lock.tryLock(1, HOURS)).reason());
        assertTrue(assertThrows(LockBusyException.class, lock::tryLock).isDeadlock());
        FencedLock entering = CLIENT.lock(NAME).reenterEnclosing().asLock();
        assertTrue(entering.tryLock());
        entering.unlock();
    }

    @Test
    void theRegistryThrowsAndSlowsACallerThatWouldTryAgain() {
        long began = System.nanoTime();
        var failure = assertThrows(CannotAcquireLockException.class,
                () -> new DlockLockRegistry(CLIENT).obtain(NAME).tryLock(1, HOURS));
        assertTrue(assertInstanceOf(LockBusyException.class, failure.getCause()).isDeadlock());
        assertTrue(Duration.ofNanos(System.nanoTime() - began).toSeconds() >= 1);
    }

    @Test
    void theProviderThrowsInsteadOfSkippingTheTask() {
        var configuration = new LockConfiguration(Instant.now(), NAME, ofHours(1), Duration.ZERO);
        assertThrows(LockException.class, () -> new DlockLockProvider(CLIENT).lock(configuration));
    }
}
