package dev.dlock.springtests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.shedlock.DlockLockProvider;
import java.util.Optional;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.test.support.AbstractExtensibleLockProviderIntegrationTest;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;

/** The tests that ShedLock runs on its own providers. */
class ShedLockContractTest extends AbstractExtensibleLockProviderIntegrationTest {
    private static DlockClient client;

    private final DlockLockProvider provider = new DlockLockProvider(client, Cluster.newName() + ":");

    /** A cold JVM would use up the shortest locks. */
    @BeforeAll
    static void connect() throws InterruptedException {
        Cluster.kubeconfig();
        client = DlockClient.connect();
        client.lock(Cluster.newName()).acquire().close();
    }

    @AfterAll
    static void disconnect() {
        client.close();
    }

    @Override
    protected ExtensibleLockProvider getLockProvider() {
        return provider;
    }

    @Override
    protected void assertUnlocked(String name) {
        Optional<SimpleLock> lock = provider.lock(lockConfig(name));
        assertTrue(lock.isPresent(), name + " is taken");
        lock.get().unlock();
    }

    @Override
    protected void assertLocked(String name) {
        assertEquals(Optional.empty(), provider.lock(lockConfig(name)));
    }
}
