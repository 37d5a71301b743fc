package dev.dlock.spring;

import static java.util.Objects.requireNonNull;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.InvalidException;
import dev.dlock.LockRequest;
import java.lang.System.Logger;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.util.Assert;

/** What the registries share. It names no type of Spring Integration, since those differ between 6 and 7. */
abstract class Registry implements DisposableBean {
    static final Logger LOG = System.getLogger("dev.dlock.spring.DlockLockRegistry");
    static final Duration DEFAULT_TTL = Duration.ofSeconds(60);
    /** For a TTL, and for a time-out. */
    static final Duration LONGEST = Duration.ofHours(720);
    private static final Duration SHORTEST_TTL = Duration.ofSeconds(1);

    interface LockMaker {
        RegistryLock make(Registry registry, String name, Election election);
    }

    final Duration ttl;
    final Owners owners = new Owners();
    /** The thread of each leader's {@link Term}. */
    final Set<Thread> terms = ConcurrentHashMap.newKeySet();
    volatile boolean isRenewing = true;

    private final DlockClient client;
    private final String prefix;
    private final Map<RegistryLock, WeakReference<RegistryLock>> obtained = new WeakHashMap<>();

    Registry(DlockClient client, String registryKey, Duration expireAfter) {
        this.client = requireNonNull(client, "client");
        this.prefix = registryKey.isEmpty() ? "" : registryKey + ":";
        this.ttl = requireNonNull(expireAfter, "expireAfter");
    }

    /**
     * With false, a lock taken from now on expires one TTL after its grant or its last {@link #renewLock}, even if its
     * thread lives. The lock of a {@code LockRegistryLeaderInitiator} is always renewed. Default: true.
     */
    public void setRenewing(boolean renewing) {
        isRenewing = renewing;
    }

    /**
     * The current thread's hold on this key, for its fencing token and its validity.
     *
     * @throws IllegalMonitorStateException if the current thread has not locked it
     */
    public Hold hold(Object lockKey) {
        Owners.Entry entry = owners.own(nameOf(lockKey));
        if (entry == null) throw new IllegalMonitorStateException("this thread does not hold " + nameOf(lockKey));
        return entry.hold;
    }

    /** As {@link #renewLock(Object, Duration)}, with the registry's TTL. */
    public void renewLock(Object lockKey) {
        renewLock(lockKey, ttl);
    }

    /**
     * Renews the lock now, with this TTL. A TTL that is longer already stays. Any thread may call it.
     *
     * @throws IllegalStateException if no thread holds the lock through this registry, or it cannot be renewed
     */
    public void renewLock(Object lockKey, Duration newTtl) {
        String failure = "cannot renew the lock " + nameOf(lockKey);
        Owners.Entry entry = owners.latest(nameOf(lockKey));
        Assert.state(entry != null, failure + ": this registry does not hold it");
        Duration longer = inRange(newTtl).compareTo(entry.ttl) > 0 ? inRange(newTtl) : entry.ttl;
        try {
            entry.hold.extendTtl(longer);
            entry.ttl = longer;
        } catch (InvalidException extendedMeanwhile) {
            Assert.state(entry.hold.isValid(), failure + ": it was lost");
        } catch (DlockException cause) {
            throw new IllegalStateException(failure + ": " + cause.getMessage(), cause);
        }
    }

    /** Does nothing: the registry keeps no lock that is neither held nor referred to. */
    public void expireUnusedOlderThan(long age) {
    }

    /** Waits up to 5 s until stopped leaders have released their locks, which would otherwise last for a TTL. */
    @Override
    public void destroy() throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(5);
        for (Thread term : terms) TimeUnit.NANOSECONDS.timedJoin(term, deadline - System.nanoTime());
    }

    RegistryLock lockFor(Object lockKey, LockMaker maker) {
        String name = nameOf(lockKey);
        if (Election.isBeingSetUp()) return maker.make(this, name, new Election(this, name));
        RegistryLock lock = maker.make(this, name, null);
        synchronized (obtained) {
            WeakReference<RegistryLock> reference = obtained.get(lock);
            RegistryLock known = reference == null ? null : reference.get();
            if (known != null) return known;
            obtained.remove(lock);
            obtained.put(lock, new WeakReference<>(lock));
            return lock;
        }
    }

    LockRequest request(String name, Duration lockTtl) {
        return client.lock(name).ttl(inRange(lockTtl));
    }

    static Duration inRange(Duration ttl) {
        if (ttl.compareTo(SHORTEST_TTL) < 0) return SHORTEST_TTL;
        return ttl.compareTo(LONGEST) > 0 ? LONGEST : ttl;
    }

    private String nameOf(Object lockKey) {
        Assert.isInstanceOf(String.class, lockKey);
        return prefix + lockKey;
    }
}
