package dev.dlock;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The holds that each thread has through one client's {@link FencedLock}s. A lock that is not held takes no memory. */
final class ThreadHolds {
    /** One hold, and how often its thread has entered it in each mode. */
    static final class Entry {
        final Hold hold;
        int reads;
        int writes;

        Entry(Hold hold) {
            this.hold = hold;
        }
    }

    private record Key(Thread thread, String lock) {}

    /** Only an entry's own thread uses it. */
    private final Map<Key, Entry> entries = new ConcurrentHashMap<>();

    /** Null if the current thread does not hold the lock. */
    Entry get(String lock) {
        return entries.get(new Key(Thread.currentThread(), lock));
    }

    Entry add(String lock, Hold hold) {
        var entry = new Entry(hold);
        entries.put(new Key(Thread.currentThread(), lock), entry);
        return entry;
    }

    void remove(String lock) {
        entries.remove(new Key(Thread.currentThread(), lock));
    }
}
