package shop;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.integration.leader.AbstractCandidate;
import org.springframework.integration.leader.Context;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.support.locks.LockRegistry;

/** An application that stands for election. */
@EnableAutoConfiguration
public class Leader {
    @Bean
    LockRegistryLeaderInitiator initiator(ApplicationContext beans, Environment settings) {
        var candidate = new AbstractCandidate("shop", "leader") {
            @Override
            public void onGranted(Context context) throws InterruptedException {
                Console.say("leading");
                if (settings.containsProperty("works-in-on-granted")) new CountDownLatch(1).await();
            }

            /** Stopping takes a while, in which no rival may begin. */
            @Override
            public void onRevoked(Context context) {
                long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(500);
                while (System.nanoTime() < end) LockSupport.parkNanos(end - System.nanoTime());
                Console.say("stopped");
            }
        };
        var initiator = new LockRegistryLeaderInitiator(beans.getBean(LockRegistry.class), candidate);
        initiator.setHeartBeatMillis(settings.getProperty("heart-beat", Long.class, 500L));
        return initiator;
    }

    public static void main(String[] arguments) {
        var initiator = SpringApplication.run(Leader.class, arguments).getBean(LockRegistryLeaderInitiator.class);
        Console.obey(yielding -> initiator.getContext().yield());
    }
}
