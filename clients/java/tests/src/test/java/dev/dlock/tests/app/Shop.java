package dev.dlock.tests.app;

import static java.time.Duration.ofMinutes;

import dev.dlock.DlockClient;
import dev.dlock.shedlock.DlockLockProvider;
import dev.dlock.spring.DlockLockRegistry;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import net.javacrumbs.shedlock.core.LockAssert;
import net.javacrumbs.shedlock.core.LockExtender;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** An application that names dlock only in its beans. */
@SpringBootApplication
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
public class Shop {
    @Bean
    DlockClient dlock() {
        return DlockClient.connect();
    }

    @Bean
    LockRegistry<DistributedLock> lockRegistry(DlockClient dlock) {
        return new DlockLockRegistry(dlock, "orders");
    }

    @Bean
    LockProvider lockProvider(DlockClient dlock) {
        return new DlockLockProvider(dlock);
    }

    /** A task whose first run lasts until it is told to finish. */
    @Component
    public static class Report {
        private final CountDownLatch mayFinish = new CountDownLatch(1);
        private final AtomicInteger runs = new AtomicInteger();
        private final AtomicInteger rounds = new AtomicInteger();

        @Scheduled(fixedDelay = 200)
        @SchedulerLock(name = "report")
        public void write() throws InterruptedException {
            LockAssert.assertLocked();
            LockExtender.extendActiveLock(ofMinutes(20), Duration.ZERO);
            runs.incrementAndGet();
            mayFinish.await();
        }

        /** It shares the scheduler's one thread with the task, so it counts the task's attempts too. */
        @Scheduled(fixedDelay = 200)
        public void countRound() {
            rounds.incrementAndGet();
        }

        public int runs() {
            return runs.get();
        }

        public int rounds() {
            return rounds.get();
        }

        public void finish() {
            mayFinish.countDown();
        }
    }
}
