package dev.dlock.springtests;

import static dev.dlock.springtests.Cluster.claimsOn;
import static dev.dlock.springtests.Cluster.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Spring Boot applications with the starter, each in a process of its own. */
class StarterTest {
    private static final List<String> BOOTS = Instance.boots();

    /** Each version meets the next, as in a rolling upgrade. */
    static Stream<Arguments> upgrades() {
        return IntStream.range(1, BOOTS.size()).mapToObj(next -> Arguments.of(BOOTS.get(next), BOOTS.get(next - 1)));
    }

    @ParameterizedTest
    @MethodSource("upgrades")
    void twoInstancesWithNoBeanExcludeEachOther(String boot, String older) throws Exception {
        String name = Cluster.newName();
        String[] settings = {"--dlock.registry.key=" + name, "--dlock.registry.ttl=5m",
            "--dlock.shedlock.prefix=" + name + "/"};
        try (var first = new Instance(boot, "Shop", settings)) {
            first.await("reporting");
            try (var second = new Instance(older, "Shop", settings)) {
                first.tell("lock");
                first.tell("held");
                first.await("held 2.0");
                assertEquals(List.of("5m"), claimsOn(name + ":42", ".spec.ttl"));
                second.tell("try");
                second.await("try gave false");
                second.tell("lock");
                eventually("the second waits", () -> claimsOn(name + ":42", ".status.phase").contains("Waiting"));
                first.tell("unlock");
                second.tell("held");
                second.await("held 1.0");

                eventually("the second has tried the task a few times", () -> second.times("round").size() > 3);
                assertEquals(List.of(), second.times("reporting"));
                assertEquals(1, claimsOn(name + "/report", ".status.ttl").stream().filter("20m"::equals).count());
                first.tell("finish");
                second.await("reporting");
            }
        }
    }

    @Test
    void propertiesPickTheNamespaceAndStopRenewals(@TempDir Path folder) throws Exception {
        String name = Cluster.newName();
        String namespace = Cluster.kubectl("config", "view", "--minify", "--output=jsonpath={..namespace}");
        Path elsewhere = Files.writeString(folder.resolve("kubeconfig"),
                Files.readString(Cluster.kubeconfig()).replace(namespace, "no-such-namespace"));
        try (var shop = new Instance(BOOTS.get(0), "Shop", elsewhere, jar -> true, "--dlock.namespace=" + namespace,
                "--dlock.registry.key=" + name, "--dlock.shedlock.prefix=" + name, "--dlock.registry.ttl=4s",
                "--dlock.registry.renewing=false")) {
            shop.await("reporting");
            shop.tell("lock");
            shop.await("did lock");
            eventually("the lock expires", () -> !claimsOn(name + ":42", ".status.phase").contains("Held"));
        }
    }

    @Test
    void itDefinesOnlyWhatIsPossibleMissingAndWanted() throws Exception {
        String newest = BOOTS.get(BOOTS.size() - 1);
        try (var bare = new Instance(newest, "Beans", Cluster.kubeconfig(),
                    jar -> !jar.matches(".*(integration|micrometer-(core|metrics|jakarta)|actuator).*|shedlock.*"));
                var own = new Instance(newest, "Beans", "--spring.main.sources=shop.OwnBeans");
                var off = new Instance(BOOTS.get(0), "Beans", "--dlock.enabled=false")) {
            bare.await("beans [dlockClient]");
            own.await("beans []");
            off.await("beans []");
        }
    }
}
