package dev.dlock;

import static dev.dlock.Time.NEVER;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * How a caller's thread waits: it parks, as for a ReentrantLock. A future's own {@code join} and {@code get} would have
 * a ForkJoinPool run other tasks on that thread or add threads, and throw once it can add no more.
 */
final class Await {
    private Await() {}

    static <T> T interruptibly(CompletableFuture<T> future) throws InterruptedException {
        latch(future).await();
        return future.getNow(null);
    }

    /** An interrupt is kept. */
    static <T> T uninterruptibly(CompletableFuture<T> future) {
        until(NEVER, future);
        return future.getNow(null);
    }

    /** Says whether the future was complete by that moment. An interrupt is kept. */
    static boolean until(long moment, CompletableFuture<?> future) {
        CountDownLatch latch = latch(future);
        boolean wasInterrupted = false;
        while (latch.getCount() > 0 && Loop.now() < moment) {
            try {
                latch.await(moment - Loop.now(), TimeUnit.NANOSECONDS);
            } catch (InterruptedException kept) {
                wasInterrupted = true;
            }
        }
        if (wasInterrupted) Thread.currentThread().interrupt();
        return future.isDone();
    }

    private static CountDownLatch latch(CompletableFuture<?> future) {
        var latch = new CountDownLatch(1);
        future.whenComplete((value, failure) -> latch.countDown());
        return latch;
    }
}
