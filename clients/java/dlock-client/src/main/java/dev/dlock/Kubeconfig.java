package dev.dlock;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * The cluster, user and namespace that the command line would pick. Only the selected entries have to be valid.
 *
 * @param isOwnCluster whether it is the cluster of this Pod, by its ServiceAccount
 */
record Kubeconfig(Entry cluster, Entry user, String namespace, boolean isOwnCluster) {
    private static final Path ACCOUNT = Path.of("/var/run/secrets/kubernetes.io/serviceaccount");

    /** The property {@code kubeconfig} stands for the command line's flag of that name. */
    static Kubeconfig find() {
        String list = System.getProperty("kubeconfig", System.getenv().getOrDefault("KUBECONFIG", ""));
        List<Path> named = Stream.of(list.split(File.pathSeparator)).filter(it -> !it.isEmpty()).map(Path::of).toList();
        Path home = Path.of(Settings.variable("HOME").orElse(System.getProperty("user.home")));
        var files = read(named.isEmpty() ? List.of(home.resolve(".kube/config")) : named, !named.isEmpty());
        // A kubeconfig that was asked for never gives way to the Pod's cluster, where the same name is another lock.
        boolean mayUsePod = named.isEmpty() && Settings.variable("KUBERNETES_SERVICE_HOST").isPresent();
        String wanted = files.values().stream().flatMap(List::stream).map(it -> it.path("current-context").asText(""))
                .filter(name -> !name.isEmpty()).findFirst().orElse(null);
        if (wanted == null && mayUsePod) return ownCluster(null);
        if (wanted == null) {
            throw notFound(files.isEmpty()
                    ? "there is no ~/.kube/config, and this is not a Pod" : "the kubeconfig has no current context");
        }
        Entry context = first(files, "context", wanted);
        if (context.file() == null) throw notFound("the kubeconfig has no context \"" + wanted + "\"");
        if (!context.has("cluster") && mayUsePod) return ownCluster(context.text("namespace"));
        Entry cluster = first(files, "cluster", context.text("cluster", ""));
        if (!cluster.has("server")) {
            throw notFound("the kubeconfig has no server for the cluster \"" + cluster.name() + "\"");
        }
        Entry user = first(files, "user", context.text("user", ""));
        return new Kubeconfig(cluster, user, context.text("namespace", "default"), false);
    }

    /** Missing files are skipped, unless one is needed and all are missing. */
    private static Map<Path, List<JsonNode>> read(List<Path> paths, boolean needsOne) {
        Map<Path, List<JsonNode>> files = new LinkedHashMap<>();
        for (Path path : paths) {
            try {
                if (Files.exists(path)) files.put(path.toAbsolutePath(), Yamls.read(path));
            } catch (IOException failure) {
                throw Settings.unusable("cannot read " + path + ": " + Failures.words(failure));
            }
        }
        if (needsOne && files.isEmpty()) throw notFound("cannot read " + paths.get(0) + ": No such file");
        return files;
    }

    /** The first file to define it wins. If none does, it is empty and has no file. */
    private static Entry first(Map<Path, List<JsonNode>> files, String kind, String name) {
        return files.entrySet().stream().map(file -> Entry.find(kind, name, file.getValue(), file.getKey()))
                .filter(Objects::nonNull).findFirst().orElse(new Entry(kind, name, Json.object(), null));
    }

    private static Kubeconfig ownCluster(String namespace) {
        String host = System.getenv("KUBERNETES_SERVICE_HOST");
        String port = Settings.variable("KUBERNETES_SERVICE_PORT").orElse("443");
        ObjectNode cluster = Json.object().put("certificate-authority", ACCOUNT.resolve("ca.crt").toString())
                .put("server", "https://" + (host.contains(":") ? "[" + host + "]" : host) + ":" + port);
        ObjectNode user = Json.object().put("tokenFile", ACCOUNT.resolve("token").toString());
        try {
            String name = namespace != null ? namespace : Files.readString(ACCOUNT.resolve("namespace")).strip();
            return new Kubeconfig(Entry.of("cluster", cluster), Entry.of("user", user), name, true);
        } catch (IOException failure) {
            throw new UnavailableException("cannot read " + ACCOUNT.resolve("namespace") + " ("
                    + Failures.words(failure) + "): set automountServiceAccountToken: true on this Pod");
        }
    }

    private static DlockException notFound(String why) {
        return Problem.unavailable("found no cluster: " + why
                + ". Check KUBECONFIG and its context, or run in a Pod with a ServiceAccount").toException();
    }
}
