package dev.dlock;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.HttpClient.ProxyType;
import io.fabric8.kubernetes.client.http.Interceptor.RequestTags;
import io.fabric8.kubernetes.client.http.StandardHttpClientBuilder;
import io.fabric8.kubernetes.client.http.StandardHttpRequest;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.fabric8.kubernetes.client.utils.TokenRefreshInterceptor;
import java.net.ProxySelector;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * The way to the API server, as fabric8 works it out: address, TLS, proxy and headers.
 *
 * <p>Requests go to the JDK's HTTP client directly. fabric8's wrapper hands each answer over on the common
 * ForkJoinPool, where an application's blocked tasks would stop renewals, and it runs login plugins inside a request.
 */
final class Settings {
    private static final String FABRIC8_FALLBACK = "https://kubernetes.default.svc";

    /** Names the API server in messages, without any password in its URL. */
    final String server;
    final HttpClient.Builder connections = HttpClient.newBuilder();
    /** Ends in a slash. */
    private final String url;
    private final HttpRequest.Builder prototype;

    Settings(Config config) {
        url = config.getMasterUrl().replaceFirst("/*$", "/");
        URI address = URI.create(url);
        server = "the API server at " + address.getScheme() + "://" + address.getAuthority().replaceFirst(".*@", "");
        var fabric8 = (StandardHttpClientBuilder<?, ?, ?>) new JdkHttpClientFactory().newBuilder(config);
        // An address or a header that the JDK rejects fails here, and not on the loop.
        prototype = HttpRequest.newBuilder(address).header("Accept", "application/json");
        headers(fabric8, address).forEach((name, values) -> values.forEach(value -> prototype.header(name, value)));
        connections.version(HttpClient.Version.HTTP_1_1).executor(Loop.pool("dlock-http", 4));
        connections.sslContext(fabric8.getSslContext());
        if (fabric8.getProxyType() == ProxyType.DIRECT) {
            connections.proxy(HttpClient.Builder.NO_PROXY);
        } else if (fabric8.getProxyAddress() != null) {
            Checks.require(fabric8.getProxyType() == ProxyType.HTTP, "the proxy is a SOCKS one: name an HTTP proxy");
            connections.proxy(ProxySelector.of(fabric8.getProxyAddress()));
        }
    }

    HttpRequest.Builder request(String pathAndQuery) {
        return prototype.copy().uri(URI.create(url + pathAndQuery));
    }

    /** The kubeconfig's current context, or else the Pod's ServiceAccount. */
    static Config find() {
        Config config = orExplain(() -> Config.autoConfigure(null));
        boolean isFallback = config.getMasterUrl().replaceFirst("/$", "").equals(FABRIC8_FALLBACK);
        if (isFallback && config.getFileWithCluster() == null) {
            throw new UnavailableException(
                    "found no cluster: check KUBECONFIG and its context, or run in a Pod with a ServiceAccount");
        }
        return config;
    }

    /** Keeps only the type of a failure. A parser's message can quote a token or a key. */
    static <T> T orExplain(Supplier<T> reading) {
        try {
            return reading.get();
        } catch (DlockException explained) {
            throw explained;
        } catch (RuntimeException failure) {
            String type = Failures.rootOf(failure).getClass().getSimpleName();
            throw new UnavailableException(
                    "cannot use the cluster's settings (" + type + "): check the kubeconfig with `kubectl version`");
        }
    }

    /** Those that never change, such as for impersonation. */
    private static Map<String, List<String>> headers(StandardHttpClientBuilder<?, ?, ?> fabric8, URI address) {
        RequestTags noTags = new RequestTags() {
            @Override
            public <T> T getTag(Class<T> type) {
                return null;
            }
        };
        var request = new StandardHttpRequest.Builder().uri(address);
        fabric8.getInterceptors().remove(TokenRefreshInterceptor.NAME);
        fabric8.getInterceptors().values().forEach(step -> step.before(request, request.build(), noTags));
        request.setHeader("User-Agent", "dlock-java");
        if (fabric8.getProxyAuthorization() != null) {
            request.setHeader("Proxy-Authorization", fabric8.getProxyAuthorization());
        }
        return request.build().headers();
    }
}
