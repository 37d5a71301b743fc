package dev.dlock.springtests;

import static dev.dlock.springtests.Cluster.claimsOn;
import static dev.dlock.springtests.Cluster.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Two processes, each with a LockRegistryLeaderInitiator. */
class LeaderTest {
    private static final String OLDEST = Instance.boots().get(0);
    private static final String NEWEST = Instance.boots().get(Instance.boots().size() - 1);

    private final String key = Cluster.newName();
    private final String lock = key + ":leader";
    private final String keyed = "--dlock.registry.key=" + key;

    /** The second never polls within its TTL, and the third never polls at all. */
    static Stream<Arguments> leaders() {
        return Stream.of(Arguments.of(NEWEST, "--heart-beat=500"), Arguments.of(OLDEST, "--heart-beat=60000"),
                Arguments.of(NEWEST, "--works-in-on-granted"));
    }

    @ParameterizedTest
    @MethodSource("leaders")
    void aLeaderThatIsCutOffStopsBeforeItsRivalLeads(String boot, String habit, @TempDir Path folder) throws Exception {
        try (var relay = new Relay(folder);
                var first = new Instance(boot, "Leader", relay.kubeconfig, jar -> true, keyed, habit,
                        "--dlock.registry.ttl=6s")) {
            first.await("leading");
            try (var second = new Instance(boot, "Leader", keyed, "--heart-beat=1000")) {
                awaitFollower();
                assertEquals(List.of(), first.times("stopped"));
                relay.cut();
                assertSucceeds(first, second);
                relay.mend();
                awaitFollower();
                assertEquals(1, first.times("leading").size());
            }
        }
    }

    /** The TTL is far longer than the test's patience. */
    @Test
    void aLeaderThatYieldsOrIsTerminatedHandsOverOnceItHasStopped() throws Exception {
        try (var first = new Instance(NEWEST, "Leader", keyed, "--dlock.registry.ttl=1h")) {
            first.await("leading");
            try (var second = new Instance(OLDEST, "Leader", keyed, "--dlock.registry.ttl=1h")) {
                awaitFollower();
                first.tell("yield");
                assertSucceeds(first, second);
                second.terminate();
                eventually("the first leads again", () -> first.times("leading").size() == 2);
                assertTrue(second.await("stopped") <= first.times("leading").get(1));
            }
        }
    }

    private void awaitFollower() throws Exception {
        eventually("a follower waits", () -> claimsOn(lock, ".status.phase").contains("Waiting"));
    }

    private static void assertSucceeds(Instance old, Instance successor) throws Exception {
        long overlap = old.await("stopped") - successor.await("leading");
        assertTrue(overlap <= 0, "there were two leaders for " + overlap + " ms");
    }
}
