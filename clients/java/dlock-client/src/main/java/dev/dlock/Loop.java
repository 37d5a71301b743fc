package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * A client's clock, and the one thread on which all its state changes. Nothing on that thread blocks, and no user code
 * runs there.
 */
final class Loop {
    static final Logger LOG = System.getLogger("dev.dlock");
    /** In the past, so that a moment of zero is long ago. */
    private static final long ORIGIN = System.nanoTime() - 3600 * SECOND;
    /** Idle threads end by themselves, so that a hold can still be released after its client was closed. */
    private static final long IDLE_SECONDS = 10;

    private final ScheduledThreadPoolExecutor thread = new ScheduledThreadPoolExecutor(1, daemons("dlock"));

    Loop() {
        thread.setRemoveOnCancelPolicy(true);
        thread.setKeepAliveTime(IDLE_SECONDS, TimeUnit.SECONDS);
        thread.allowCoreThreadTimeOut(true);
    }

    static long now() {
        return System.nanoTime() - ORIGIN;
    }

    static int jitter() {
        return ThreadLocalRandom.current().nextInt(256);
    }

    static ThreadFactory daemons(String name) {
        return work -> {
            var daemon = new Thread(null, work, name, 0, false);
            daemon.setDaemon(true);
            return daemon;
        };
    }

    /** For work that may block, and so stays off the loop. */
    static Executor pool(String name, int threads) {
        var pool = new ThreadPoolExecutor(
                threads, threads, IDLE_SECONDS, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), daemons(name));
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    void execute(Runnable step) {
        thread.execute(logged(step));
    }

    /** At most one step that is planned for later. Use it only on the loop. */
    final class Timer {
        private Future<?> planned;

        /** Replaces the planned step. */
        void set(long moment, Runnable step) {
            cancel();
            if (moment != NEVER) planned = thread.schedule(logged(step), moment - now(), TimeUnit.NANOSECONDS);
        }

        void cancel() {
            if (planned != null) planned.cancel(false);
            planned = null;
        }
    }

    Timer timer() {
        return new Timer();
    }

    /** The executor would hide an exception in a future that nobody reads. */
    private static Runnable logged(Runnable step) {
        return () -> {
            try {
                step.run();
            } catch (RuntimeException | Error bug) {
                LOG.log(Level.ERROR, "the dlock client failed", bug);
            }
        };
    }
}
