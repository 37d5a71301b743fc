package dev.dlock.boot;

import dev.dlock.DlockClient;
import dev.dlock.LockObserver;
import dev.dlock.micrometer.MicrometerObserver;
import dev.dlock.shedlock.DlockLockProvider;
import dev.dlock.spring.DlockLockRegistry;
import dev.dlock.spring.DlockLockRegistry6;
import io.micrometer.core.instrument.MeterRegistry;
import net.javacrumbs.shedlock.core.LockProvider;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.integration.support.locks.LockRegistry;

/** Defines a client, and an adapter for each library that is present. Each bean gives way to the application's own. */
@AutoConfiguration(afterName = {
    "org.springframework.boot.actuate.autoconfigure.metrics.CompositeMeterRegistryAutoConfiguration",
    "org.springframework.boot.micrometer.metrics.autoconfigure.CompositeMeterRegistryAutoConfiguration"})
@ConditionalOnProperty(name = "dlock.enabled", matchIfMissing = true)
@EnableConfigurationProperties(DlockProperties.class)
public final class DlockAutoConfiguration {
    private static final String ONLY_IN_7 = "org.springframework.integration.support.locks.DistributedLock";

    @Bean
    @ConditionalOnMissingBean
    DlockClient dlockClient(DlockProperties properties, ObjectProvider<LockObserver> observer) {
        DlockClient.Builder builder = DlockClient.builder();
        if (!properties.namespace().isEmpty()) builder.namespace(properties.namespace());
        observer.ifAvailable(builder::observer);
        return builder.connect();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = ONLY_IN_7)
    static class Integration7 {
        @Bean
        @ConditionalOnMissingBean(LockRegistry.class)
        DlockLockRegistry dlockLockRegistry(DlockClient client, DlockProperties properties) {
            var registry = new DlockLockRegistry(client, properties.registry().key(), properties.registry().ttl());
            registry.setRenewing(properties.registry().renewing());
            return registry;
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(LockRegistry.class)
    @ConditionalOnMissingClass(ONLY_IN_7)
    static class Integration6 {
        @Bean
        @ConditionalOnMissingBean(LockRegistry.class)
        DlockLockRegistry6 dlockLockRegistry(DlockClient client, DlockProperties properties) {
            var registry = new DlockLockRegistry6(client, properties.registry().key(), properties.registry().ttl());
            registry.setRenewing(properties.registry().renewing());
            return registry;
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(LockProvider.class)
    static class Shedlock {
        @Bean
        @ConditionalOnMissingBean(LockProvider.class)
        DlockLockProvider dlockLockProvider(DlockClient client, DlockProperties properties) {
            return new DlockLockProvider(client, properties.shedlock().prefix());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterRegistry.class)
    static class Metrics {
        @Bean
        @ConditionalOnBean(MeterRegistry.class)
        @ConditionalOnMissingBean(LockObserver.class)
        MicrometerObserver dlockMetrics(MeterRegistry meters) {
            return new MicrometerObserver(meters);
        }
    }
}
