package dev.dlock.tests;

import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.dlock.tests.app.Shop;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.integration.support.locks.LockRegistry;

/** Two instances of one Spring Boot application, each with its own client. */
class TwoInstancesTest {
    @Test
    void oneRunsTheScheduledTaskAndTheRegistryExcludesTheOther() throws Exception {
        // The application's clients are then no slower than a warm one.
        Cluster.connect().close();
        try (var first = start()) {
            Shop.Report running = first.getBean(Shop.Report.class);
            eventually("the first runs the task", () -> running.runs() == 1);
            try (var second = start()) {
                Shop.Report skipping = second.getBean(Shop.Report.class);
                eventually("the second has tried a few times", () -> skipping.rounds() > 3);
                assertEquals(0, skipping.runs());
                skipping.finish();
                running.finish();
                eventually("the second gets a turn", () -> skipping.runs() > 0);

                assertExcludes(first.getBean(LockRegistry.class), second.getBean(LockRegistry.class));
            } finally {
                running.finish();
            }
        }
    }

    private static void assertExcludes(LockRegistry<?> one, LockRegistry<?> other) throws Exception {
        Lock lock = one.obtain("order-42");
        lock.lock();
        assertFalse(other.obtain("order-42").tryLock());
        var waiter = inBackground(() -> other.executeLocked("order-42", () -> lock.tryLock()));
        Cluster.awaitWaiter("orders:order-42");
        assertFalse(waiter.future().isDone());
        lock.unlock();
        assertFalse(waiter.result());
    }

    private static ConfigurableApplicationContext start() {
        return SpringApplication.run(Shop.class, "--spring.main.banner-mode=off", "--logging.level.root=warn",
                "--spring.main.register-shutdown-hook=false");
    }
}
