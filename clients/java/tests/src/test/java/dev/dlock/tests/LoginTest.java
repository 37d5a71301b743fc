package dev.dlock.tests;

import static dev.dlock.tests.Cluster.CLIENT;
import static dev.dlock.tests.Cluster.eventually;
import static dev.dlock.tests.Cluster.newLockName;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.dlock.DlockClient;
import dev.dlock.DlockException;
import dev.dlock.InvalidException;
import dev.dlock.UnauthenticatedException;
import dev.dlock.UnavailableException;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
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

    @Test
    void propertiesThatOnlyFabric8ReadsMustAgree() {
        String namespace = CLIENT.namespace();
        DlockException failure = failureWith("kubernetes.namespace", "ops");
        String message = assertInstanceOf(InvalidException.class, failure).getMessage();
        assertTrue(Stream.of(" ops", namespace, "DLOCK_NAMESPACE").allMatch(message::contains), message);
        assertInstanceOf(InvalidException.class, failureWith("kubernetes.master", "https://127.0.0.1:1"));
        assertInstanceOf(InvalidException.class, failureWith("kubernetes.auth.tryKubeConfig", "false"));

        var agreeing = Map.of(
                "kubernetes.namespace", namespace, "kubernetes.master", Config.autoConfigure(null).getMasterUrl());
        assertEquals(namespace, Cluster.with(agreeing, DlockClient::connect).namespace());
        assertEquals("web", Cluster.with(Map.of("kubernetes.namespace", "ops"), () -> DlockClient.connect("web"))
                .namespace());
    }

    @Test
    void aConfigGivesItsNamespaceTokenAndImpersonation() throws Exception {
        Config config = Config.autoConfigure(null);
        String token = config.getAutoOAuthToken();
        config.setAutoOAuthToken("stale-token");
        config.setOauthTokenProvider(() -> token);
        config.setImpersonateUsername("dave");
        config.setNamespace("ops");
        try (DlockClient client = DlockClient.connect(config)) {
            String message = failureOf(client).getMessage();
            assertTrue(message.contains("User \"dave\"") && message.contains("namespace \"ops\""), message);
        }
        assertEquals("web", DlockClient.builder().config(config).namespace("web").connect().namespace());
    }

    @Test
    @Tag("habitat")
    void aConfigKeepsTheServerNameAndProxyOfItsKubeconfig() throws Exception {
        var closed = new Relay(0);
        closed.close();
        Map<String, String> wordsBySetting = Map.of(
                "tls-server-name: other.test", "matching other.test",
                "proxy-url: 'http://me:hunter2@127.0.0.1:" + closed.port() + "'", "that proxy-url names");
        for (var way : wordsBySetting.entrySet()) {
            Path file = kubeconfig("{token: hunter2}");
            String setting = way.getKey() + ", \"server\":";
            Files.writeString(file, Files.readString(file).replace("\"server\":", setting));
            try (DlockClient client = DlockClient.connect(Config.fromKubeconfig(file.toFile()))) {
                String message = failureOf(client).getMessage();
                assertTrue(message.contains(way.getValue()) && !message.contains("hunter2"), message);
            }
        }
    }

    private static DlockException failureOf(DlockClient client) throws InterruptedException {
        try {
            client.lock(newLockName()).acquire().close();
            return null;
        } catch (DlockException failure) {
            return failure;
        }
    }

    private static DlockException failureToConnect(Path kubeconfig) {
        return failureWith("kubeconfig", kubeconfig.toString());
    }

    private static DlockException failureWith(String property, String value) {
        return Cluster.with(Map.of(property, value), () -> assertThrows(DlockException.class, DlockClient::connect));
    }

    private Path kubeconfig(String user) throws Exception {
        return Cluster.kubeconfig(folder, user);
    }
}
