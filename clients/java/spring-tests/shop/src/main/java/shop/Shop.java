package shop;

import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.Lock;
import net.javacrumbs.shedlock.core.LockAssert;
import net.javacrumbs.shedlock.core.LockExtender;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;

/** An application that uses both adapters and never names dlock. It obeys the lines of its standard input. */
@EnableAutoConfiguration
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
@Import(Shop.Report.class)
public class Shop {
    /** A task whose first run lasts until it is told to finish. */
    public static class Report {
        private final CountDownLatch mayFinish = new CountDownLatch(1);

        @Scheduled(fixedDelay = 300)
        @SchedulerLock(name = "report")
        public void write() throws InterruptedException {
            LockAssert.assertLocked();
            LockExtender.extendActiveLock(Duration.ofMinutes(20), Duration.ZERO);
            Console.say("reporting");
            mayFinish.await();
        }

        /** It shares the scheduler's one thread with the task, so it follows an attempt that has ended. */
        @Scheduled(fixedDelay = 300)
        public void endRound() {
            Console.say("round");
        }

        public void finish() {
            mayFinish.countDown();
        }
    }

    public static void main(String[] arguments) {
        ApplicationContext context = SpringApplication.run(Shop.class, arguments);
        Lock order = context.getBean(LockRegistry.class).obtain("42");
        MeterRegistry meters = context.getBean(MeterRegistry.class);
        Console.obey(command -> {
            switch (command) {
                case "finish" -> context.getBean(Report.class).finish();
                case "lock" -> order.lock();
                case "unlock" -> order.unlock();
                case "try" -> Console.say("try gave " + order.tryLock());
                case "held" -> Console.say("held " + meters.get("dlock.held").gauge().value());
                default -> throw new IllegalArgumentException(command);
            }
            Console.say("did " + command);
        });
    }
}
