package dev.dlock.tests;

import static dev.dlock.tests.Cluster.SHORT_TTL;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.inBackground;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.FencedLock;
import dev.dlock.Hold;
import dev.dlock.LockLostException;
import dev.dlock.UnavailableException;
import io.fabric8.kubernetes.client.Config;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Ending holds once the cluster cannot be reached. */
@Tag("habitat")
class OutageTest {
    @Test
    void finishedWorkDoesNotLookFailedAndALossIsToldAtOnce() throws Exception {
        Config config = Config.autoConfigure(null);
        var relay = new Relay(URI.create(config.getMasterUrl()).getPort());
        config.setMasterUrl("https://127.0.0.1:" + relay.port());
        List<String> warnings = new CopyOnWriteArrayList<>();
        Logger log = Logger.getLogger("dev.dlock");
        Handler handler = noting(warnings);
        log.addHandler(handler);
        try (DlockClient client = DlockClient.connect(config)) {
            Hold closed = client.lock(newLockName()).ttl(ofHours(1)).acquire();
            Hold released = client.lock(newLockName()).ttl(ofHours(1)).acquire();
            Hold revoked = client.lock(newLockName()).ttl(ofHours(1)).acquire();
            FencedLock expired = client.lock(newLockName()).ttl(SHORT_TTL).asLock();
            expired.lock();
            Cluster.revoke(revoked);
            relay.close();
            var closing = inBackground(Executors.callable(closed::close));
            var releasing = inBackground(Executors.callable(released::release));

            assertLostWithin(ofMillis(2000), revoked::close);
            eventually("the time is up", () -> !expired.hold().isValid());
            assertLostWithin(ofMillis(450), expired::unlock);
            closing.result();
            assertInstanceOf(UnavailableException.class, releasing.failure());
            assertEquals(1, warnings.stream().filter(it -> it.contains("may not be free yet: cannot reach")).count());
            assertEquals(2, warnings.stream().filter(it -> it.startsWith("lost the lock")).count());
        } finally {
            log.removeHandler(handler);
        }
    }

    private static void assertLostWithin(Duration limit, Runnable ending) {
        long began = System.nanoTime();
        assertThrows(LockLostException.class, ending::run);
        assertTrue(System.nanoTime() - began < limit.toNanos());
    }

    private static Handler noting(List<String> messages) {
        return new StreamHandler() {
            @Override
            public void publish(LogRecord record) {
                messages.add(record.getMessage());
            }
        };
    }
}
