package dev.dlock.spring;

import dev.dlock.DlockClient;
import java.time.Duration;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/**
 * A lock registry for Spring Integration 7 (Spring Boot 4), in place of {@code RedisLockRegistry}. On Spring Boot 3,
 * use {@link DlockLockRegistry6}.
 *
 * <p>Its locks are fair, re-entrant for each thread, and renewed in the background while that thread lives. A TTL is
 * therefore what a crash costs the next in line. It is moved into the range from 1 s to 720 h.
 */
public final class DlockLockRegistry extends Registry
        implements ExpirableLockRegistry<DistributedLock>, RenewableLockRegistry<DistributedLock> {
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
        super(client, registryKey, expireAfter);
    }

    /** The key must be a {@code String}. A key gives the same object for as long as anything refers to it. */
    @Override
    public DistributedLock obtain(Object lockKey) {
        return (DistributedLock) lockFor(lockKey, Distributed::new);
    }

    private static final class Distributed extends RegistryLock implements DistributedLock {
        Distributed(Registry registry, String name, Election election) {
            super(registry, name, election);
        }
    }
}
