package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.SECOND;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * A client's clock, and the one thread on which all its state changes. Nothing on that thread blocks, and the only user
 * code that runs there is the observer.
 */
final class Loop {
    static final Logger LOG = System.getLogger("dev.dlock");
    /** In the past, so that a moment of zero is long ago. */
    private static final long ORIGIN = System.nanoTime() - 3600 * SECOND;
    /** Idle threads end by themselves, so that a hold can still be released after its client was closed. */
    private static final long IDLE_SECONDS = 10;
    /** For what blocks, and so stays off the loop. No work queues, so none waits for a slow callback. */
    static final Executor BLOCKING = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 3, TimeUnit.SECONDS, new SynchronousQueue<>(), daemons("dlock-worker"));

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
