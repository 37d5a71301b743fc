package dev.dlock.spring;

import dev.dlock.DlockClient;
import java.time.Duration;
import java.util.concurrent.locks.Lock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/** {@link DlockLockRegistry} for Spring Integration 6 (Spring Boot 3), which has no {@code DistributedLock}. */
// In version 6 the interfaces take no type argument, and reflection fails on a class that gives them one.
@SuppressWarnings("rawtypes")
public final class DlockLockRegistry6 extends Registry implements ExpirableLockRegistry, RenewableLockRegistry {
    /** Each key is its lock's name, and the TTL is 60 s. The caller closes the client. */
    public DlockLockRegistry6(DlockClient client) {
        this(client, "");
    }

    /** A key's lock is named {@code registryKey:key}, as in Redis, and the TTL is 60 s. */
    public DlockLockRegistry6(DlockClient client, String registryKey) {
        this(client, registryKey, DEFAULT_TTL);
    }

    /** With this TTL. An empty {@code registryKey} adds no prefix. */
    public DlockLockRegistry6(DlockClient client, String registryKey, Duration expireAfter) {
        super(client, registryKey, expireAfter);
    }

    /** The key must be a {@code String}. A key gives the same object for as long as anything refers to it. */
    @Override
    public Lock obtain(Object lockKey) {
        return lockFor(lockKey, RegistryLock::new);
    }
}
