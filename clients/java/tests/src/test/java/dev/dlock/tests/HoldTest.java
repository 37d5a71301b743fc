package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.RIVAL;
import static dev.dlock.tests.Cluster.SHORT_TTL;
import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import dev.dlock.AlreadyDoneException;
import dev.dlock.DlockClient;
import dev.dlock.FencedLock;
import dev.dlock.Hold;
import dev.dlock.Holds;
import dev.dlock.InvalidException;
import dev.dlock.LockLostException;
import dev.dlock.LockRequest;
import dev.dlock.Receipt;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What Java adds to the behaviour that the conformance suite checks. */
class HoldTest {
    private final String name = newLockName();

    @Test
    void closingReleasesOnceAndIsNoLoss() throws Exception {
        var losses = new AtomicInteger();
        Hold first = CLIENT.lock(name).acquire();
        first.onLoss(loss -> losses.incrementAndGet());
        first.close();
        assertFalse(first.isValid());
        assertEquals(Optional.of(Duration.ZERO), first.validFor());
        try (Hold second = CLIENT.lock(name).acquire()) {
            first.close();
            assertThrows(LockLostException.class, () -> first.extendTtl(ofHours(1)));
            assertTrue(second.token() > first.token());
            assertFalse(Cluster.isFree(name));
        }
        assertEquals(0, losses.get());
    }

    @Test
    void closingALostHoldThrowsOnceAndFreesTheLock() throws Exception {
        Hold hold = CLIENT.lock(name).acquire();
        Cluster.revoke(hold);
        var lateListener = new CompletableFuture<LockLostException>();
        hold.onLoss(lateListener::complete);
        assertEquals("Revoked", lateListener.get(Cluster.PATIENCE_SECONDS, TimeUnit.SECONDS).reason());
        assertEquals("Revoked", assertThrows(LockLostException.class, hold::close).reason());
        hold.close();
        eventually("the lock is free", () -> Cluster.isFree(name));
    }

    @Test
    void blockedCallbacksAndABlockedCommonPoolStopNoRenewal() throws Exception {
        int workers = ForkJoinPool.getCommonPoolParallelism();
        assertTrue(workers > 1, "with one worker, futures do not use the common pool");
        var blocked = new CountDownLatch(workers + 1);
        var gate = new Semaphore(0);
        Runnable block = () -> {
            blocked.countDown();
            gate.acquireUninterruptibly();
        };
        try {
            for (int i = 0; i < workers; i++) ForkJoinPool.commonPool().execute(block);
            Hold revoked = CLIENT.lock(newLockName()).acquire();
            revoked.onLoss(loss -> block.run());
            Cluster.revoke(revoked);
            assertTrue(blocked.await(Cluster.PATIENCE_SECONDS, TimeUnit.SECONDS));
            try (Hold hold = CLIENT.lock(name).ttl(SHORT_TTL).acquire()) {
                Cluster.assertOutlives(SHORT_TTL, hold);
            }
        } finally {
            gate.release(workers + 1);
        }
    }

    @Test
    void aLostHoldThatIsNeverClosedIsNoLeak() throws Exception {
        var loss = new CompletableFuture<LockLostException>();
        var claimName = holdWithoutRenewal(loss);
        assertEquals("DeadlinePassed", loss.get(Cluster.PATIENCE_SECONDS, TimeUnit.SECONDS).reason());
        eventually("the client has let go of it", () -> {
            System.gc();
            return claimName.get() == null;
        });
    }

    /** Gives a weak reference to text that only the client's state for this hold has. */
    private WeakReference<String> holdWithoutRenewal(CompletableFuture<LockLostException> loss) throws Exception {
        Hold hold = CLIENT.lock(name).ttl(ofSeconds(2)).withoutRenewal().acquire();
        hold.onLoss(loss::complete);
        return new WeakReference<>(hold.claim());
    }

    @Test
    void holdsTakeNoThreads() throws Exception {
        DlockClient client = Cluster.connect();
        long before = Thread.getAllStackTraces().size();
        Holds holds = client.acquireAll(IntStream.range(0, 60).mapToObj(i -> client.lock(name + i)).toList());
        eventually("few threads are left", () -> Thread.getAllStackTraces().size() < before + 15);
        var own = Thread.getAllStackTraces().keySet().stream().filter(it -> it.getName().startsWith("dlock")).toList();
        assertTrue(!own.isEmpty() && own.stream().allMatch(Thread::isDaemon));
        holds.close();
        client.close();
    }

    @Test
    void anInterruptedThreadAsksForNothingAndCanStillRelease() throws Exception {
        Hold hold = CLIENT.lock(name).acquire();
        Thread.currentThread().interrupt();
        hold.close();
        assertThrows(InterruptedException.class, () -> CLIENT.lock(name).acquire());
        assertFalse(Thread.interrupted());
        assertEquals(List.of(), claimsOn(name, ".metadata.name"));
    }

    @Test
    void closingTheClientWithdrawsWaitersAndReleasesNothing() throws Exception {
        DlockClient client = Cluster.connect();
        Hold hold = client.lock(name).ttl(ofHours(1)).acquire();
        var waiter = inBackground(() -> client.lock(name).acquire());
        Cluster.awaitWaiter(name);
        client.close();
        assertFalse(hold.isValid());
        assertInstanceOf(InvalidException.class, waiter.failure());
        assertThrows(InvalidException.class, () -> client.lock(name).acquire());
        eventually("only the hold is left", () -> claimsOn(name, ".status.phase").equals(List.of("Held")));

        assertTrue(assertThrows(LockLostException.class, hold::close).getMessage().contains("client was closed"));
        client.close();
        eventually("the lock is free", () -> Cluster.isFree(name));
    }

    @Test
    void runOnceRecordsOnlyWorkThatReturnedInTime() throws Exception {
        LockRequest schema = CLIENT.lock(name).holder("ann");
        assertThrows(IOException.class, () -> schema.runOnce("v7", hold -> {
            throw new IOException("the work failed");
        }));
        assertThrows(LockLostException.class, () -> schema.runOnce("v7", Cluster::revoke));
        assertTrue(schema.runOnce("v7", hold -> hold.abandon("the work gave up")));
        assertTrue(schema.runOnce("v7", hold -> assertFalse(Cluster.isFree(name))));
        assertFalse(schema.runOnce("v7", hold -> fail("it ran twice")));

        var done = assertThrows(AlreadyDoneException.class, () -> RIVAL.lock(name).once("v7").acquire());
        assertEquals(Optional.of("ann"), done.holder());
        assertTrue(done.at().isPresent());
    }

    @Test
    void workThatReturnsBecauseItWasInterruptedIsNotRecorded() throws Exception {
        LockRequest schema = CLIENT.lock(name);
        assertThrows(InterruptedException.class,
                () -> schema.runOnce("v7", hold -> Thread.currentThread().interrupt()));
        assertFalse(Thread.interrupted());
        assertTrue(schema.runOnce("v7", hold -> assertTrue(hold.isValid())));
    }

    @Test
    void anErrorOnTheWaitingThreadLeavesNoClaim() throws Exception {
        var locking = new FutureTask<Void>(() -> {
            Thread.currentThread().interrupt();
            CLIENT.lock(name).ttl(ofHours(1)).asLock().lock();
        }, null);
        var interrupts = new AtomicInteger();
        new Thread(locking) {
            /** The second call is that of lock(), which restores the flag once it has the grant. */
            @Override
            public void interrupt() {
                if (interrupts.incrementAndGet() == 2) throw new StackOverflowError();
                super.interrupt();
            }
        }.start();
        assertInstanceOf(StackOverflowError.class, new Cluster.Background<>(null, locking).failure());
        assertEquals(List.of(), claimsOn(name, ".metadata.name"));
    }

    @Test
    void aLockThatWasHandedOverUnlocksQuietly() throws Exception {
        FencedLock lock = CLIENT.lock(name).asLock();
        lock.lock();
        lock.lock();
        Hold given = lock.hold();
        String text = given.handOver();
        lock.unlock();
        lock.unlock();
        assertEquals(Receipt.HANDED_OVER, given.done());
        try (Hold back = CLIENT.takeOver(RIVAL.takeOver(text).handOver())) {
            assertEquals("TakenOver", assertThrows(LockLostException.class, () -> CLIENT.takeOver(text)).reason());
            assertEquals(given.token(), RIVAL.inspect(name).orElseThrow().holders().get(0).token());
            Cluster.revoke(back);
            assertThrows(LockLostException.class, back::handOver);
        }
        eventually("the lock is free", () -> Cluster.isFree(name));
    }

    @Test
    void requestsAreImmutableAndChecked() throws Exception {
        LockRequest request = CLIENT.lock(name);
        request.shared();
        try (Hold hold = request.acquire()) {
            assertEquals(List.of("Exclusive"), claimsOn(name, ".spec.mode"));
            assertEquals(Optional.empty(), hold.item());
            assertEquals(Optional.empty(), RIVAL.lock(name).timeout(ofMillis(100)).tryAcquire());
        }
        assertThrows(InvalidException.class, () -> request.timeout(ofSeconds(-1)));
        assertThrows(InvalidException.class, () -> request.note("x".repeat(1025)));
        assertThrows(InvalidException.class, () -> request.timeout(ofSeconds(1)).asLock());
        assertThrows(InvalidException.class, () -> request.once("v7").asLock());
        assertThrows(InvalidException.class, () -> CLIENT.acquireAll(List.of()));
        assertThrows(InvalidException.class, () -> RIVAL.acquireAll(List.of(request)));
        assertThrows(InvalidException.class, () -> DlockClient.connect("../kube-system"));
    }
}
