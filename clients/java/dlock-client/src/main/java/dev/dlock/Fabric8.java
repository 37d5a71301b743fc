package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.fabric8.kubernetes.api.model.NamedContext;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.internal.SSLUtils;
import io.netty.handler.codec.http.HttpHeaders;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;

/** The settings in a caller's Config, of fabric8 6 or 7. Nothing else in the client runs fabric8's code. */
final class Fabric8 implements Login.Source {
    private static final String OWN_HEADERS = "(?i)connection|content-length|expect|host|transfer-encoding|upgrade";

    private final Config config;
    /** What a kubeconfig says of the Config's user. */
    private final Entry user;

    private Fabric8(Config config, Entry user) {
        this.config = config;
        this.user = user;
    }

    /** The namespace may be null. */
    static Settings settings(Config config, String namespace) throws GeneralSecurityException, IOException {
        URI url = Settings.serverUrl(config.getMasterUrl());
        var context = Optional.ofNullable(config.getCurrentContext()).map(NamedContext::getContext);
        Entry user = entry("user", context.map(it -> it.getUser()), ifKnown(() -> config.getFileWithAuthInfo(),
                config.getFile()));
        Entry cluster = entry("cluster", context.map(it -> it.getCluster()), ifKnown(() -> config.getFileWithCluster(),
                config.getFile()));
        if (!cluster.has("server") || !Settings.serverUrl(cluster.text("server")).equals(url)) {
            cluster = Entry.of("cluster", Json.object().put("server", url.toString()));
        }
        boolean checksName = !config.isTrustCerts() && !config.isDisableHostnameVerification();
        var trust = new Trust(SSLUtils.trustManagers(config), checksName);
        String serverName = ifKnown(() -> config.getTlsServerName(), null);
        var route = new Route(url, isSet(serverName) ? serverName : cluster.text("tls-server-name"), trust,
                proxy(config, cluster, url), false);
        // fabric8 has run a plugin once, and gone on with no credentials if that failed.
        boolean isExplicit = config.getOauthTokenProvider() != null || isSet(config.getOauthToken())
                || isSet(config.getUsername());
        boolean isRenewed = user.has("exec") || user.has("auth-provider") || user.has("tokenFile");
        Login.Source source = isRenewed && !isExplicit ? Stored.sourceOf(user, cluster) : new Fabric8(config, user);
        String named = namespace == null && isSet(config.getNamespace()) ? config.getNamespace() : namespace;
        return new Settings(route, source, headers(config), Settings.namespace(named, () -> "default"));
    }

    @Override
    public Credential fetch(boolean isFirst) throws GeneralSecurityException, IOException {
        byte[] chain = pem(config.getClientCertData(), config.getClientCertFile());
        Identity identity = chain == null
                ? new Identity(List.of(), SSLUtils.keyManagers(config))
                : Identity.of(chain, pem(config.getClientKeyData(), config.getClientKeyFile()));
        return new Credential(authorization(isFirst), identity, Instant.now().plus(Stored.FILE_LIFE));
    }

    @Override
    public String toString() {
        return "the Config's source of credentials";
    }

    private String authorization(boolean isFirst) {
        if (isSet(config.getUsername()) && isSet(config.getPassword())) {
            return Credential.basic(config.getUsername(), config.getPassword());
        }
        if (config.getOauthTokenProvider() != null) return Credential.bearer(config.getOauthTokenProvider().getToken());
        if (isSet(config.getOauthToken())) return Credential.bearer(config.getOauthToken());
        String token = config.getAutoOAuthToken();
        if (!isSet(token)) return null;
        if (isFirst) return Credential.bearer(token);
        // fabric8 would fall back to another context, whose token is for another cluster.
        if (config.getCurrentContext() != null) return Credential.bearer(user.reread().text("token", token));
        return Credential.bearer(config.refresh().getAutoOAuthToken());
    }

    private static Proxy proxy(Config config, Entry cluster, URI url) {
        if (cluster.has("proxy-url")) return Proxy.parse(cluster.text("proxy-url"), "proxy-url");
        String named = Route.isTls(url) ? config.getHttpsProxy() : config.getHttpProxy();
        if (config.getNoProxy() != null && Proxy.isExempt(url, String.join(",", config.getNoProxy()))) return null;
        if (!isSet(named)) return Proxy.ofJvm(url);
        // fabric8 copies the variables, which do not apply to loopback.
        if (Proxy.isLoopback(url) && System.getenv().containsValue(named)) return null;
        Proxy proxy = Proxy.parse(named, "the Config");
        if (!isSet(config.getProxyUsername())) return proxy;
        return new Proxy(proxy.url(), proxy.origin(), config.getProxyUsername(),
                Objects.requireNonNullElse(config.getProxyPassword(), ""));
    }

    private static HttpHeaders headers(Config config) {
        ObjectNode user = Json.object().put("as", config.getImpersonateUsername());
        if (isSet(config.getImpersonateUsername())) {
            user.set("as-groups", Json.MAPPER.valueToTree(config.getImpersonateGroups()));
            user.set("as-user-extra", Json.MAPPER.valueToTree(config.getImpersonateExtras()));
        }
        HttpHeaders headers = Settings.impersonation(Entry.of("user", user));
        Objects.requireNonNullElse(config.getCustomHeaders(), Map.<String, String>of()).forEach((name, value) -> {
            if (name.matches(OWN_HEADERS)) throw Settings.unusable("the header " + name + " cannot be set");
            Settings.add(headers, name, value);
        });
        return headers;
    }

    private static Entry entry(String kind, Optional<String> name, File file) {
        return new Entry(kind, name.orElse(""), Json.object(), file == null ? null : file.toPath()).reread();
    }

    /** The data may be in base64 or not. Null if there is neither data nor a file. */
    private static byte[] pem(String data, String file) throws IOException {
        if (!isSet(data)) return isSet(file) ? Files.readAllBytes(Path.of(file)) : null;
        return data.contains("-----") ? data.getBytes(UTF_8) : Base64.getMimeDecoder().decode(data);
    }

    /** For what older releases lack. A method reference would fail too early. */
    private static <T> T ifKnown(Supplier<T> getter, T otherwise) {
        try {
            return getter.get();
        } catch (NoSuchMethodError older) {
            return otherwise;
        }
    }

    private static boolean isSet(String text) {
        return text != null && !text.isEmpty();
    }
}
