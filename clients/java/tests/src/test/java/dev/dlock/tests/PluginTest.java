package dev.dlock.tests;

import static dev.dlock.tests.Cluster.SHORT_TTL;
import static dev.dlock.tests.Cluster.newLockName;
import static java.time.Duration.ofSeconds;

import dev.dlock.DlockClient;
import dev.dlock.Hold;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A hold that outlives the certificates of a login plugin. */
@Tag("habitat")
class PluginTest {
    private static final Duration LIFE = ofSeconds(5);
    /** It chats on stderr, and gives a new EC certificate that the API server soon refuses. */
    private static final String PLUGIN = """
            set -e
            cd "$(dirname "$0")"
            echo "Logging in..." >&2
            at() { jq -nr --arg form "$1" "$END | strftime(\\$form)"; }
            END=$(($(date +%s) + $1))
            : >index
            printf '%s\\n' '[own]' database=index serial=serial policy=any '[any]' CN=supplied O=supplied >books
            openssl ecparam -name prime256v1 -genkey -out key
            openssl req -new -key key -subj /CN=carol/O=system:masters -out request
            openssl ca -batch -notext -config books -name own -create_serial -outdir . -md sha256 -cert "$2.crt" \\
              -keyfile "$2.key" -startdate 20000101000000Z -enddate "$(at %Y%m%d%H%M%SZ)" -in request -out crt 2>log
            jq -n --rawfile crt crt --rawfile key key --arg ends "$(at "$3")" \\
              '{kind: "ExecCredential", apiVersion: "client.authentication.k8s.io/v1", status:
                {clientCertificateData: $crt, clientKeyData: $key, expirationTimestamp: $ends}}'
            """;

    @TempDir
    private Path folder;

    @Test
    void aCertificateIsRenewedBeforeItExpires() throws Exception {
        Path kubeconfig = kubeconfig("%Y-%m-%dT%H:%M:%SZ");
        assertHoldsOn(Cluster.with(Map.of("kubeconfig", kubeconfig.toString()), DlockClient::connect));
    }

    @Test
    void aCertificateThatEndsUnannouncedIsRenewedForACallersConfigToo() throws Exception {
        assertHoldsOn(DlockClient.connect(Config.fromKubeconfig(kubeconfig("9999-12-31T23:59:59Z").toFile())));
    }

    private static void assertHoldsOn(DlockClient client) throws Exception {
        try (client; Hold hold = client.lock(newLockName()).ttl(SHORT_TTL).acquire()) {
            Cluster.assertOutlives(LIFE.plus(SHORT_TTL), hold);
        }
    }

    private Path kubeconfig(String statedExpiry) throws Exception {
        Path authority = Path.of(System.getenv("DLOCK_TEST_KUBECONFIG")).resolveSibling("pki/clients");
        Path plugin = Files.writeString(folder.resolve("plugin.sh"), PLUGIN);
        return Cluster.kubeconfig(folder, """
                {exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: ['%s', '%d', '%s', '%s']}}
                """.formatted(plugin, LIFE.toSeconds(), authority, statedExpiry).strip());
    }
}
