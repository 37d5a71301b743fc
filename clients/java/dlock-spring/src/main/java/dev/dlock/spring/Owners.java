package dev.dlock.spring;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.dlock.DlockException;
import dev.dlock.Hold;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** Which thread holds which lock through one registry. The lock of a thread that has died is left to expire. */
final class Owners {
    private static final long CHECK_MILLIS = 1000;
    private static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, Owners::daemon);

    static {
        TIMER.setRemoveOnCancelPolicy(true);
        TIMER.setKeepAliveTime(10 * CHECK_MILLIS, MILLISECONDS);
        TIMER.allowCoreThreadTimeOut(true);
    }

    private record Key(Thread thread, String name) {}

    /** One thread's hold. */
    final class Entry {
        final Hold hold;
        /** The longest that was asked for. */
        volatile Duration ttl;
        /** How often the thread must unlock. Only that thread uses it. */
        int count = 1;
        private final Key key;
        private volatile Future<?> checks;

        private Entry(Key key, Hold hold, Duration ttl) {
            this.key = key;
            this.hold = hold;
            this.ttl = ttl;
        }

        void remove() {
            checks.cancel(false);
            byThread.remove(key);
            latest.remove(key.name, this);
        }

        /** The thread may have passed work on, which can count on the time that the hold has left. */
        private void check() {
            if (key.thread.isAlive()) return;
            remove();
            String why = "the thread " + key.thread.getName() + " ended without unlocking " + key.name;
            Registry.LOG.log(Level.WARNING, why + ", so that lock will expire");
            long left = hold.validFor().orElse(Duration.ZERO).toMillis();
            TIMER.schedule(() -> daemon(() -> abandon(why)).start(), left, MILLISECONDS);
        }

        private void abandon(String why) {
            try {
                hold.abandon(why);
            } catch (DlockException expiresAnyway) {
                Registry.LOG.log(Level.DEBUG, expiresAnyway.getMessage());
            }
        }
    }

    private final Map<Key, Entry> byThread = new ConcurrentHashMap<>();
    /** By lock name. Any earlier hold of that lock is lost. */
    private final Map<String, Entry> latest = new ConcurrentHashMap<>();

    /** Null if the current thread has not locked it. */
    Entry own(String name) {
        return byThread.get(new Key(Thread.currentThread(), name));
    }

    /** Null if no thread has locked it. */
    Entry latest(String name) {
        return latest.get(name);
    }

    void add(String name, Hold hold, Duration ttl) {
        var entry = new Entry(new Key(Thread.currentThread(), name), hold, Registry.inRange(ttl));
        byThread.put(entry.key, entry);
        latest.put(name, entry);
        entry.checks = TIMER.scheduleWithFixedDelay(entry::check, CHECK_MILLIS, CHECK_MILLIS, MILLISECONDS);
    }

    private static Thread daemon(Runnable task) {
        var thread = new Thread(task, "dlock-registry");
        thread.setDaemon(true);
        return thread;
    }
}
