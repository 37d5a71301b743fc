package dev.dlock.boot;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties under {@code dlock}.
 *
 * @param enabled Whether to define dlock's beans.
 * @param namespace Namespace of the locks. By default the kubeconfig's or the Pod's.
 */
@ConfigurationProperties("dlock")
public record DlockProperties(@DefaultValue("true") boolean enabled, @DefaultValue("") String namespace,
        @DefaultValue Registry registry, @DefaultValue Shedlock shedlock) {
    /**
     * For Spring Integration's LockRegistry.
     *
     * @param key Text that goes before each lock's key, with a colon between them.
     * @param ttl How long a lock lasts after its last renewal.
     * @param renewing Whether a lock is renewed while its thread lives.
     */
    public record Registry(@DefaultValue("") String key, @DefaultValue("60s") Duration ttl,
            @DefaultValue("true") boolean renewing) {}

    /**
     * For ShedLock's LockProvider.
     *
     * @param prefix Text that goes before each lock's name.
     */
    public record Shedlock(@DefaultValue("") String prefix) {}
}
