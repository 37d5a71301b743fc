package dev.dlock.spring;

import static java.util.Objects.requireNonNull;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.Hold;
import dev.dlock.InvalidException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;
import org.springframework.util.Assert;

/**
 * A lock registry for Spring Integration, in place of {@code RedisLockRegistry}.
 *
 * <p>Its locks are fair, re-entrant for each thread, and always renewed in the background, as that registry's are with
 * a renewal scheduler. A TTL is therefore what a crash costs the next in line. It is moved into the range from 1 s to
 * 720 h.
 */
public final class DlockLockRegistry
        implements ExpirableLockRegistry<DistributedLock>, RenewableLockRegistry<DistributedLock> {
    private static final Duration DEFAULT_TTL = Duration.ofSeconds(60);

    private final DlockClient client;
    private final String prefix;
    private final Duration ttl;
    /** By lock name, while a thread has locked it. Any thread may renew. */
    private final Map<String, Hold> held = new ConcurrentHashMap<>();

    /** Each key is its lock's name, and the TTL is 60 s. The caller closes the client. */
    public DlockLockRegistry(DlockClient client) {
        this(client, "");
    }

    /** A key's lock is named {@code registryKey:key}, as in Redis, and the TTL is 60 s. */
    public DlockLockRegistry(DlockClient client, String registryKey) {
        this(client, registryKey, DEFAULT_TTL);
    }

    /** With this TTL for locks that name none. An empty {@code registryKey} adds no prefix. */
    public DlockLockRegistry(DlockClient client, String registryKey, Duration expireAfter) {
        this.client = requireNonNull(client, "client");
        this.prefix = registryKey.isEmpty() ? "" : registryKey + ":";
        this.ttl = requireNonNull(expireAfter, "expireAfter");
    }

    /** The key must be a {@code String}. All the objects for one key are one lock. */
    @Override
    public DistributedLock obtain(Object lockKey) {
        return new RegistryLock(client, nameOf(lockKey), ttl, held);
    }

    /**
     * The current thread's hold on this key, for its fencing token and its validity.
     *
     * @throws IllegalMonitorStateException if the current thread has not locked it
     */
    public Hold hold(Object lockKey) {
        return client.lock(nameOf(lockKey)).asLock().hold();
    }

    @Override
    public void renewLock(Object lockKey) {
        renewLock(lockKey, ttl);
    }

    /**
     * Renews the lock now, with this TTL. A TTL that is longer already stays.
     *
     * @throws IllegalStateException if no thread holds the lock through this registry, or it cannot be renewed
     */
    @Override
    public void renewLock(Object lockKey, Duration newTtl) {
        String failure = "cannot renew the lock " + nameOf(lockKey);
        Hold hold = held.get(nameOf(lockKey));
        Assert.state(hold != null, failure + ": this registry does not hold it");
        try {
            hold.extendTtl(RegistryLock.inRange(newTtl));
        } catch (InvalidException shorter) {
            Assert.state(hold.isValid(), failure + ": it was lost");
        } catch (DlockException cause) {
            throw new IllegalStateException(failure + ": " + cause.getMessage(), cause);
        }
    }

    /** Does nothing: the registry keeps nothing of a lock that is not held. */
    @Override
    public void expireUnusedOlderThan(long age) {
    }

    private String nameOf(Object lockKey) {
        Assert.isInstanceOf(String.class, lockKey);
        return prefix + lockKey;
    }
}
