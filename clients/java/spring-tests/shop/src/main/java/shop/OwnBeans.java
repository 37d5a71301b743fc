package shop;

import dev.dlock.DlockClient;
import dev.dlock.LockObserver;
import dev.dlock.shedlock.DlockLockProvider;
import net.javacrumbs.shedlock.core.LockProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.integration.support.locks.DefaultLockRegistry;

/** One of each bean that the starter would define. */
public class OwnBeans {
    @Bean
    LockObserver observer() {
        return event -> Console.say(event.toString());
    }

    @Bean
    DlockClient client(LockObserver observer) {
        return DlockClient.builder().observer(observer).connect();
    }

    @Bean
    DefaultLockRegistry registry() {
        return new DefaultLockRegistry();
    }

    @Bean
    LockProvider provider(DlockClient client) {
        return new DlockLockProvider(client);
    }
}
