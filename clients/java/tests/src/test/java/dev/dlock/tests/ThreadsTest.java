package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.RIVAL;
import static dev.dlock.tests.Cluster.claimsOn;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static dev.dlock.tests.Cluster.newLockName;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.FencedLock;
import dev.dlock.Hold;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One lock for many tasks, on the threads that programs really use. They need Java 21. */
@Tag("habitat")
class ThreadsTest {
    private static final int TASKS = 300;

    private final String name = newLockName();
    private final FencedLock lock = CLIENT.lock(name).asLock();
    private int unguardedCount;

    @Test
    void tasksOnTheCommonPoolTakeTurnsAndAddNoThreads() throws Exception {
        ForkJoinPool pool = ForkJoinPool.commonPool();
        assertTrue(pool.getParallelism() > 1, "with one worker, futures do not use the common pool");
        countOn(pool, () -> assertTrue(pool.getPoolSize() <= pool.getParallelism()));
    }

    @Test
    void virtualThreadsAllWaitOnOneCarrier() throws Exception {
        assertEquals("1", System.getProperty("jdk.virtualThreadScheduler.maxPoolSize"));
        var virtual = (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        Hold first = RIVAL.lock(name).acquire();
        var counting = inBackground(() -> countOn(virtual, Thread::yield));
        eventually("all wait", () -> claimsOn(name, ".status.phase").size() == TASKS + 1);
        first.close();
        counting.result();
    }

    private Void countOn(Executor executor, Runnable inside) throws Exception {
        Runnable count = () -> {
            lock.lock();
            try {
                int before = unguardedCount;
                inside.run();
                unguardedCount = before + 1;
            } finally {
                lock.unlock();
            }
        };
        var tasks = Stream.generate(() -> CompletableFuture.runAsync(count, executor)).limit(TASKS);
        CompletableFuture.allOf(tasks.toArray(CompletableFuture<?>[]::new))
                .get(Cluster.PATIENCE_SECONDS, TimeUnit.SECONDS);
        assertEquals(TASKS, unguardedCount);
        assertEquals(List.of(), claimsOn(name, ".metadata.name"));
        return null;
    }
}
