package dev.dlock.springtests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** The namespace and the operator that hack/clients.sh has set up. */
final class Cluster {
    private static final long PATIENCE_SECONDS = 90;

    private Cluster() {}

    /** Fails outside hack/clients.sh, so that no test finds a cluster by default. */
    static Path kubeconfig() {
        for (String variable : List.of("DLOCK_TEST_KUBECONFIG", "KUBECONFIG")) {
            assertNotNull(System.getenv(variable), "run `hack/clients.sh habitats java`");
        }
        return Path.of(System.getenv("KUBECONFIG"));
    }

    static String newName() {
        return "spring-" + UUID.randomUUID();
    }

    /** One field of each claim on a lock. */
    static List<String> claimsOn(String lock, String field) throws Exception {
        String output = "--output=jsonpath={range .items[*]}{" + field + "}{'\\n'}{end}";
        return kubectl("get", "lockclaims", "--field-selector=spec.lock=" + lock, output).lines().toList();
    }

    static String kubectl(String... arguments) throws Exception {
        var command = Stream.concat(Stream.of("kubectl", "--kubeconfig=" + kubeconfig()), Stream.of(arguments));
        Process kubectl = new ProcessBuilder(command.toList()).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String output = new String(kubectl.getInputStream().readAllBytes(), UTF_8);
        assertEquals(0, kubectl.waitFor(), arguments[0]);
        return output;
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
        while (!condition.call()) {
            assertTrue(System.nanoTime() < deadline, "timed out before " + what);
            Thread.sleep(100);
        }
    }
}
