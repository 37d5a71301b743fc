package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.util.AsciiString;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Supplier;

/**
 * A cluster, a user and a namespace. Nothing has been run or sent yet.
 *
 * @param headers those that every request has, such as for impersonation
 */
record Settings(Route route, Login.Source source, HttpHeaders headers, String namespace) {
    /** As the command line would find them. The namespace may be null. */
    static Settings find(String namespace) {
        Kubeconfig found = Kubeconfig.find();
        Fabric8Variables.checkCluster(found);
        Entry cluster = found.cluster();
        URI url = serverUrl(cluster.text("server"));
        Proxy proxy = cluster.has("proxy-url")
                ? Proxy.parse(cluster.text("proxy-url"), "proxy-url") : Proxy.fromEnvironment(url);
        // No secret crosses a network in the clear. With no scheme, the author may have meant HTTPS.
        boolean staysHere = cluster.text("server").contains("://") && proxy == null && Proxy.isLoopback(url);
        Entry user = Route.isTls(url) || staysHere ? found.user() : Entry.of("user", Json.object());
        var route = new Route(url, cluster.text("tls-server-name"), Trust.of(cluster), proxy, found.isOwnCluster());
        return new Settings(route, Stored.sourceOf(user, cluster), impersonation(user),
                namespace(namespace, () -> Fabric8Variables.checkNamespace(found)));
    }

    /** The argument, unless that is null; then the variable; then the cluster's settings. */
    static String namespace(String argument, Supplier<String> bySettings) {
        if (argument != null) return Checks.namespace("namespace", argument);
        return variable("DLOCK_NAMESPACE").map(name -> Checks.namespace("DLOCK_NAMESPACE", name))
                .orElseGet(() -> Checks.namespace("namespace", bySettings.get()));
    }

    /** An empty one counts as unset. */
    static Optional<String> variable(String name) {
        return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty());
    }

    /** It has no slash at its end. An address with no scheme means plain HTTP. */
    static URI serverUrl(String server) {
        String text = (server.contains("://") ? server : "http://" + server).replaceFirst("/*([?#].*)?$", "");
        var bad = unusable("the cluster's `server` is not a URL like https://host:6443");
        try {
            URI url = new URI(text);
            if (url.getHost() == null || !url.getScheme().matches("(?i)https?")) throw bad;
            return url;
        } catch (URISyntaxException quotesAnyPassword) {
            throw bad;
        }
    }

    static HttpHeaders impersonation(Entry user) {
        var headers = new DefaultHttpHeaders();
        if (user.has("as")) add(headers, "Impersonate-User", user.text("as"));
        if (user.has("as-uid")) add(headers, "Impersonate-Uid", user.text("as-uid"));
        user.json().path("as-groups").forEach(it -> add(headers, "Impersonate-Group", it.asText()));
        for (var extra : user.json().path("as-user-extra").properties()) {
            String name = "Impersonate-Extra-" + URLEncoder.encode(extra.getKey(), UTF_8).replace("+", "%20");
            extra.getValue().forEach(value -> add(headers, name, value.asText()));
        }
        return headers;
    }

    /** As bytes, since Netty would send a question mark for each character beyond Latin-1. */
    static void add(HttpHeaders headers, String name, String value) {
        try {
            headers.add(name, new AsciiString(value.replaceFirst("^[ \t]+", "").getBytes(UTF_8)));
        } catch (IllegalArgumentException forbidden) {
            throw unusable("the header " + name + " has a character that no header has");
        }
    }

    static DlockException unusable(String why) {
        return Problem.unavailable("cannot use the cluster's settings: " + why).toException();
    }

    /** Keeps only the type of another library's failure. Its message can quote a token or a key. */
    static <T> T orExplain(Callable<T> reading) {
        try {
            return reading.call();
        } catch (DlockException explained) {
            throw explained;
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            throw Credential.missing("the login was interrupted");
        } catch (Exception failure) {
            throw unusable(Failures.rootOf(failure).getClass().getSimpleName() + ". Try them with `kubectl version`");
        }
    }
}
