package dev.dlock.tests;

import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.newLockName;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.UnauthenticatedException;
import dev.dlock.UnavailableException;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Credentials that change while a client runs, and settings that are wrong. */
class LoginTest {
    @TempDir
    private Path folder;

    @Test
    void aRefusedTokenIsReplacedFromItsFileOrPlugin() throws Exception {
        String account = newLockName();
        Cluster.kubectl("create", "serviceaccount", account);
        Cluster.kubectl("create", "role", account, "--verb=*", "--resource=lockclaims,distributedlocks");
        Cluster.kubectl("create", "rolebinding", account, "--role=" + account,
                "--serviceaccount=" + Cluster.CLIENT.namespace() + ":" + account);
        String token = Cluster.kubectl("create", "token", account).strip();
        String version = "client.authentication.k8s.io/v1";
        Path secret = folder.resolve("secret");
        Map<String, String> secretByUser = Map.of(
                "{tokenFile: secret}", "%s\n",
                "{exec: {apiVersion: " + version + ", command: cat, args: ['" + secret + "']}}",
                "{\"kind\": \"ExecCredential\", \"apiVersion\": \"" + version + "\", \"status\": {\"token\": \"%s\"}}");

        for (var way : secretByUser.entrySet()) {
            Files.writeString(secret, way.getValue().formatted("stale-token"));
            try (DlockClient client = DlockClient.connect(Config.fromKubeconfig(kubeconfig(way.getKey()).toFile()))) {
                eventually("the token is refused", () -> failureOf(client) instanceof UnauthenticatedException);
                Files.writeString(secret, way.getValue().formatted(token));
                eventually("the new token is used", () -> failureOf(client) == null);
            }
        }
    }

    @Test
    void badSettingsAreNamedWithoutTheirSecrets() throws Exception {
        assertTrue(failureToConnect(folder.resolve("missing")).getMessage().contains("found no cluster"));
        Path mistyped = kubeconfig("{}");
        Files.writeString(mistyped, Files.readString(mistyped).replace("{cluster: test", "{cluster: Test"));
        assertTrue(failureToConnect(mistyped).getMessage().contains("found no cluster"));
        for (String user : List.of("{token: 'hunter2' oops}", "{token: \"hunter2\\nand more\"}")) {
            DlockException failure = failureToConnect(kubeconfig(user));
            assertFalse(failure.getMessage().contains("hunter2"), failure.getMessage());
            assertNull(failure.getCause());
        }
        Config unusable = Config.autoConfigure(null);
        unusable.setCustomHeaders(Map.of("Connection", "close"));
        assertThrows(UnavailableException.class, () -> DlockClient.connect(unusable));
    }

    private static DlockException failureOf(DlockClient client) throws InterruptedException {
        try {
            client.lock(newLockName()).acquire().close();
            return null;
        } catch (DlockException failure) {
            return failure;
        }
    }

    /** fabric8 prefers these properties to KUBECONFIG, and to the Pod that the tests may run in. */
    private static DlockException failureToConnect(Path kubeconfig) {
        var properties = Map.of("kubeconfig", kubeconfig.toString(), "kubernetes.auth.tryServiceAccount", "false");
        properties.forEach(System::setProperty);
        try {
            return assertThrows(DlockException.class, DlockClient::connect);
        } finally {
            properties.keySet().forEach(System::clearProperty);
        }
    }

    private Path kubeconfig(String user) throws Exception {
        String cluster = Cluster.kubectl("config", "view", "--raw", "--minify", "-ojsonpath={.clusters[0].cluster}");
        return Files.writeString(folder.resolve("kubeconfig"), """
                apiVersion: v1
                kind: Config
                current-context: test
                contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
                clusters: [{name: test, cluster: %s}]
                users: [{name: test, user: %s}]
                """.formatted(Cluster.CLIENT.namespace(), cluster, user));
    }
}
