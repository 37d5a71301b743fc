package dev.dlock;

/** Hears what happens to a client's requests and holds. Give it to {@link DlockClient.Builder#observer}. */
@FunctionalInterface
public interface LockObserver {
    /**
     * Takes one event, on the thread that renews the client's holds. So it must not block, and must not take or end a
     * hold. What it throws is logged.
     */
    void on(LockEvent event);
}
