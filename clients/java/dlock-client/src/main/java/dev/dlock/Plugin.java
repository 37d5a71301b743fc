package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Runs a kubeconfig's {@code exec} plugin. What that writes to stderr goes to this program's. */
record Plugin(Entry exec, Entry cluster) implements Login.Source {
    private static final int LONGEST_OUTPUT = 1 << 20;
    /** A login in a browser can take minutes. */
    private static final long LONGEST_RUN_SECONDS = 300;
    private static final String EXTENSION = "client.authentication.k8s.io/exec";

    @Override
    public Credential fetch(boolean isFirst) throws IOException, InterruptedException {
        String mode = exec.text("interactiveMode", "IfAvailable");
        // A refresh must not take what is typed for the program.
        boolean isInteractive = (mode.equals("Always") || isFirst && !mode.equals("Never")) && isStdinTerminal();
        if (mode.equals("Always") && !isInteractive) {
            throw failed("has `interactiveMode: Always`, and standard input is not a terminal");
        }
        Entry status = Entry.of("status", Json.parse(run(isInteractive)).path("status"));
        if (!status.json().isObject()) throw failed("printed no ExecCredential with a `status`");
        boolean hasCertificate = status.has("clientCertificateData") || status.has("clientKeyData");
        if (!hasCertificate && !status.has("token")) throw failed("gave neither a token nor a certificate");
        try {
            Identity identity = !hasCertificate ? Identity.NOBODY : Identity.of(
                    status.text("clientCertificateData", "").getBytes(UTF_8),
                    status.text("clientKeyData", "").getBytes(UTF_8));
            return new Credential(status.has("token") ? Credential.bearer(status.text("token")) : null, identity,
                    Text.instant(status.text("expirationTimestamp", "")));
        } catch (DlockException unusable) {
            throw failed("gave credentials that cannot be used (" + unusable.getMessage() + ")");
        }
    }

    /** Without its arguments, which may hold a secret. */
    @Override
    public String toString() {
        return "the login plugin " + exec.text("command", "with no `command`");
    }

    private String run(boolean isInteractive) throws IOException, InterruptedException {
        Process process = start(isInteractive);
        var output = new FutureTask<>(() -> {
            byte[] printed = process.getInputStream().readNBytes(LONGEST_OUTPUT);
            if (printed.length == LONGEST_OUTPUT) throw new IOException("it printed 1 MiB or more");
            if (process.waitFor() != 0) throw new IOException("exit status: " + process.exitValue());
            return new String(printed, UTF_8);
        });
        try {
            process.getOutputStream().close();
            Loop.daemons("dlock-plugin").newThread(output).start();
            return output.get(LONGEST_RUN_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException failure) {
            throw failed("failed with " + Failures.words(failure));
        } catch (TimeoutException tooSlow) {
            throw failed("gave no answer in " + LONGEST_RUN_SECONDS + " s");
        } finally {
            if (process.isAlive()) process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
        }
    }

    private Process start(boolean isInteractive) {
        if (!exec.has("command")) throw exec.wrong("command");
        // A bare command is looked up in PATH.
        boolean isPath = exec.text("command").contains("/") || exec.text("command").contains(File.separator);
        var command = new ProcessBuilder(isPath ? exec.path("command").toString() : exec.text("command"));
        exec.json().path("args").forEach(argument -> command.command().add(argument.asText()));
        for (JsonNode it : exec.json().path("env")) {
            command.environment().put(it.path("name").asText(), it.path("value").asText(""));
        }
        ObjectNode info = Json.object().put("kind", "ExecCredential").put("apiVersion", exec.text("apiVersion"));
        ObjectNode spec = info.putObject("spec").put("interactive", isInteractive);
        if (exec.flag("provideClusterInfo")) describeCluster(spec.putObject("cluster"));
        command.environment().put("KUBERNETES_EXEC_INFO", info.toString());
        command.redirectError(Redirect.INHERIT).redirectInput(isInteractive ? Redirect.INHERIT : Redirect.PIPE);
        try {
            return command.start();
        } catch (IOException failure) {
            String cause = Failures.words(failure);
            if (!cause.matches(".*error(=|: )2\\b.*")) throw failed("cannot start: " + cause);
            throw failed(("was not found. " + exec.text("installHint", "")).strip());
        }
    }

    private void describeCluster(ObjectNode into) {
        for (String field : List.of("server", "tls-server-name", "proxy-url")) {
            if (cluster.has(field)) into.put(field, cluster.text(field));
        }
        if (cluster.flag("insecure-skip-tls-verify")) into.put("insecure-skip-tls-verify", true);
        byte[] authorities = cluster.content("certificate-authority");
        if (authorities != null) into.put("certificate-authority-data", authorities);
        for (JsonNode it : cluster.json().path("extensions")) {
            if (it.path("name").asText().equals(EXTENSION)) into.set("config", it.get("extension"));
        }
    }

    /** The JDK's own answer depends on stdout too, and on the release. */
    private static boolean isStdinTerminal() throws InterruptedException {
        try {
            return new ProcessBuilder("/bin/sh", "-c", "test -t 0").inheritIO().start().waitFor() == 0;
        } catch (IOException noShell) {
            return File.separatorChar == '\\' && System.console() != null;
        }
    }

    private DlockException failed(String how) {
        return Credential.missing(this + " " + how);
    }
}
