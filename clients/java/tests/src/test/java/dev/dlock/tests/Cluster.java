package dev.dlock.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import dev.dlock.DlockClient;
import dev.dlock.Hold;
import dev.dlock.UnavailableException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The namespace and the operator that hack/clients.sh has set up. */
final class Cluster {
    /** For what should happen at once, on a machine that may be overloaded. */
    static final long PATIENCE_SECONDS = 90;
    /** Short enough to wait out, and long enough to renew on a busy machine. */
    static final Duration SHORT_TTL = ofSeconds(6);

    static final DlockClient CLIENT = connect();
    /** It stands for another process. */
    static final DlockClient RIVAL = connect();

    /** A call on a thread of its own. */
    record Background<T>(Thread thread, Future<T> future) {
        T result() throws Exception {
            return future.get(PATIENCE_SECONDS, TimeUnit.SECONDS);
        }

        Throwable failure() {
            return assertThrows(ExecutionException.class, this::result).getCause();
        }
    }

    private Cluster() {}

    /** A new JVM is slow until its code is loaded, which no test should pay for. */
    static DlockClient connect() {
        assertTrue(System.getenv("DLOCK_TEST_KUBECONFIG") != null, "run `hack/clients.sh test java`");
        DlockClient client = DlockClient.connect();
        eventually("a first lock is granted", () -> {
            try {
                client.lock("warm-up").shared().acquire().close();
                return true;
            } catch (UnavailableException tooSlow) {
                return false;
            }
        });
        return client;
    }

    static String newLockName() {
        return "lock-" + UUID.randomUUID();
    }

    static boolean isFree(String lock) throws InterruptedException {
        Optional<Hold> hold = RIVAL.lock(lock).tryAcquire();
        hold.ifPresent(Hold::close);
        return hold.isPresent();
    }

    /** One field of each claim on a lock. */
    static List<String> claimsOn(String lock, String field) throws Exception {
        String output = "--output=jsonpath={range .items[*]}{" + field + "}{'\\n'}{end}";
        return kubectl("get", "lockclaims", "--field-selector=spec.lock=" + lock, output).lines().toList();
    }

    static void awaitWaiter(String lock) {
        eventually("a claim waits", () -> claimsOn(lock, ".status.phase").contains("Waiting"));
    }

    /** Returns once the holder knows. */
    static void revoke(Hold hold) throws Exception {
        kubectl("patch", "lockclaim", hold.claim(), "--type=merge", "--patch={\"spec\": {\"revoke\": \"a test\"}}");
        eventually("the hold is lost", () -> !hold.isValid());
    }

    static String kubectl(String... arguments) throws Exception {
        List<String> command = Stream.concat(Stream.of("kubectl"), Stream.of(arguments)).toList();
        Process kubectl = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String output = new String(kubectl.getInputStream().readAllBytes(), UTF_8);
        assertEquals(0, kubectl.waitFor(), command.toString());
        return output;
    }

    /** A file for the test's cluster and namespace, with this user. */
    static Path kubeconfig(Path folder, String user) throws Exception {
        String cluster = kubectl("config", "view", "--raw", "--minify", "-ojsonpath={.clusters[0].cluster}");
        return Files.writeString(folder.resolve("kubeconfig"), """
                apiVersion: v1
                kind: Config
                current-context: test
                contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
                clusters: [{name: test, cluster: %s}]
                users: [{name: test, user: %s}]
                """.formatted(CLIENT.namespace(), cluster, user));
    }

    /** Makes a call while these system properties are set. */
    static <T> T with(Map<String, String> properties, Supplier<T> call) {
        properties.forEach(System::setProperty);
        try {
            return call.get();
        } finally {
            properties.keySet().forEach(System::clearProperty);
        }
    }

    static <T> Background<T> inBackground(Callable<T> call) {
        var future = new FutureTask<>(call);
        var thread = new Thread(future);
        thread.setDaemon(true);
        thread.start();
        return new Background<>(thread, future);
    }

    static void eventually(String what, Callable<Boolean> condition) {
        long began = System.nanoTime();
        try {
            while (!condition.call()) {
                assertTrue(since(began).toSeconds() < PATIENCE_SECONDS, "timed out before " + what);
                Thread.sleep(100);
            }
        } catch (Exception failure) {
            fail("failed before " + what, failure);
        }
    }

    /** Waits until the hold has outlived this TTL, and requires that it is valid all the while. */
    static void assertOutlives(Duration ttl, Hold hold) {
        long began = System.nanoTime();
        eventually("a TTL has passed", () -> {
            boolean hasPassed = since(began).compareTo(ttl) > 0;
            assertTrue(hold.isValid());
            return hasPassed;
        });
    }

    static void assertFreeButNotBefore(Duration least, long began, String lock) {
        eventually("the lock is free", () -> isFree(lock));
        assertTrue(since(began).compareTo(least) >= 0, "it was free after " + since(began));
    }

    private static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}
