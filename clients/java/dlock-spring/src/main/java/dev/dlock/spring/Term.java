package dev.dlock.spring;

import dev.dlock.DlockException;
import dev.dlock.Hold;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * One spell as the leader, watched by a thread of its own.
 *
 * <p>It interrupts the initiator before the hold can run out, which is how Spring tells a candidate to stop. Spring
 * then unlocks, and calls {@code onRevoked} only afterwards. So the unlock must not block, and the release must wait.
 */
final class Term {
    /** The time that {@code onRevoked} gets before a rival may lead, unless a third of the TTL is less. */
    private static final long LONGEST_NOTICE = TimeUnit.SECONDS.toNanos(3);

    private final Thread leader = Thread.currentThread();
    private final String name;
    private final Hold hold;
    private long notice;
    private boolean isEnding;
    private boolean hasResigned;
    private volatile boolean hasTriedAgain;

    private Term(String name, Hold hold) {
        this.name = name;
        this.hold = hold;
    }

    /** For the current thread. The watching thread is among {@code running} until it has released the lock. */
    static Term begin(String name, Hold hold, Set<Thread> running) {
        var term = new Term(name, hold);
        hold.onLoss(loss -> term.wake());
        // It is a daemon only if the leader is, so that a JVM which ends by itself waits for the release.
        var watcher = new Thread(() -> {
            term.run();
            running.remove(Thread.currentThread());
        }, "dlock-leader");
        running.add(watcher);
        watcher.start();
        return term;
    }

    synchronized boolean isEnding() {
        return isEnding || !hold.isValid();
    }

    /** False if the current thread is not this term's leader. */
    synchronized boolean resign() {
        if (hasResigned || Thread.currentThread() != leader) return false;
        hasResigned = true;
        notifyAll();
        return true;
    }

    /** The leader's thread asks for the lock again only after {@code onRevoked} has returned. */
    void noteTry() {
        if (Thread.currentThread() == leader) hasTriedAgain = true;
    }

    private synchronized void wake() {
        notifyAll();
    }

    private void run() {
        try {
            awaitResignation();
            long began = System.nanoTime();
            while (leader.isAlive() && !hasTriedAgain && System.nanoTime() - began < LONGEST_NOTICE) leader.join(10);
            hold.close();
        } catch (InterruptedException | DlockException failure) {
            Registry.LOG.log(Level.DEBUG, "the leadership of " + name + " ended with " + failure);
        }
    }

    private synchronized void awaitResignation() throws InterruptedException {
        while (!hasResigned && !isEnding) {
            long left = hold.validFor().orElse(Duration.ofHours(1)).toNanos();
            // The lock's maxHold may have cut the TTL, so that is taken from what the hold has had.
            notice = Math.max(notice, Math.min(left / 3, LONGEST_NOTICE));
            if (left > notice) {
                TimeUnit.NANOSECONDS.timedWait(this, left - notice);
            } else {
                isEnding = true;
                leader.interrupt();
                String why = left == 0 ? "its lock is lost" : "its lock was not renewed, and is about to expire";
                Registry.LOG.log(Level.WARNING, "giving up the leadership of " + name + ": " + why);
            }
        }
        while (!hasResigned) wait();
    }
}
