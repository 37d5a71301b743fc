package dev.dlock.tests;

import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.isFree;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.Hold;
import dev.dlock.LockLostException;
import io.fabric8.kubernetes.client.Config;
import java.net.URI;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** How many threads a client has, and for how long. */
@Tag("habitat")
class ClientThreadsTest {
    private static final int HOLDS = 200;
    /** Three of its own, and some room for other tests' clients. */
    private static final int FEW = 8;

    /** The shared clients have started theirs by then. */
    private final String namespace = Cluster.CLIENT.namespace();
    private final Set<Thread> before = Thread.getAllStackTraces().keySet();

    @Test
    void holdsAgainstAFrozenServerTakeFewThreads() throws Exception {
        Config config = Config.autoConfigure(null);
        var relay = new Relay(URI.create(config.getMasterUrl()).getPort());
        config.setMasterUrl("https://127.0.0.1:" + relay.port());
        try (DlockClient client = DlockClient.connect(config)) {
            for (int i = 0; i < HOLDS; i++) client.lock(newLockName()).ttl(ofSeconds(15)).acquire();
            relay.freeze();
            eventually("each hold has tried two new connections", () -> {
                assertTrue(newThreads().size() <= FEW, () -> newThreads().size() + " threads");
                return relay.connectionsSinceFreeze() >= 2 * HOLDS;
            });
        } finally {
            relay.close();
        }
    }

    @Test
    void threadsEndAfterCloseAndAHoldCanStillBeReleased() throws Exception {
        String name = newLockName();
        Hold hold;
        try (DlockClient client = DlockClient.connect(namespace)) {
            hold = client.lock(name).ttl(ofHours(1)).acquire();
            assertTrue(!newThreads().isEmpty() && newThreads().stream().allMatch(Thread::isDaemon));
        }
        eventually("the threads have ended", () -> newThreads().isEmpty());
        assertThrows(LockLostException.class, hold::release);
        eventually("the lock is free", () -> isFree(name));
    }

    private List<Thread> newThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(it -> it.getName().startsWith("dlock") && !before.contains(it)).toList();
    }
}
