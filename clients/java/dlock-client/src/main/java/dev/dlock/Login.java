package dev.dlock;

import static dev.dlock.Time.SECOND;

import io.fabric8.kubernetes.api.model.NamedContext;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.internal.KubeConfigUtils;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.fabric8.kubernetes.client.utils.HttpClientUtils;
import io.fabric8.kubernetes.client.utils.OpenIDConnectionUtils;
import io.fabric8.kubernetes.client.utils.Utils;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** The Authorization header. A new one is fetched on a thread of its own, since a login plugin may take long. */
final class Login {
    /** The kubelet replaces a Pod's token long before it expires. */
    private static final long REREAD_AFTER = 60 * SECOND;

    private final Config config;
    private final Executor thread = Loop.pool("dlock-login", 1);
    private volatile String header;
    private volatile long readAt = Loop.now();
    private CompletableFuture<Void> renewal = CompletableFuture.completedFuture(null);

    Login(Config config) {
        this.config = config;
        this.header = headerOf(config);
    }

    /** Null if there is none, as with a client certificate. Call it on the loop. */
    String header() {
        if (header != null && Loop.now() >= readAt + REREAD_AFTER) renew();
        return header;
    }

    /** Reads the credentials again, unless that is under way. Call it on the loop. */
    CompletableFuture<Void> renew() {
        if (renewal.isDone()) renewal = CompletableFuture.runAsync(this::read, thread);
        return renewal;
    }

    private void read() {
        try {
            Config newest = Settings.orExplain(config::refresh);
            // If the context has gone, fabric8 falls back to another, whose token is for another cluster.
            if (!contextOf(newest).equals(contextOf(config))) return;
            String fresh = Settings.orExplain(() -> headerOf(newest));
            if (fresh != null) header = fresh;
        } catch (DlockException failure) {
            Loop.LOG.log(Level.WARNING, "cannot renew the credentials: " + failure.getMessage());
        } finally {
            readAt = Loop.now();
        }
    }

    private static String contextOf(Config config) {
        return Optional.ofNullable(config.getCurrentContext()).map(NamedContext::getName).orElse("");
    }

    private static String headerOf(Config config) {
        if (Utils.isNotNullOrEmpty(config.getUsername()) && Utils.isNotNullOrEmpty(config.getPassword())) {
            return HttpClientUtils.basicCredentials(config.getUsername(), config.getPassword());
        }
        String token = Objects.requireNonNullElse(tokenOf(config), "").strip();
        // The JDK would quote it in its own complaint.
        if (token.chars().anyMatch(c -> c < ' ' || c > '~')) {
            throw new UnauthenticatedException("the token has a character that no token has: log in again");
        }
        return token.isEmpty() ? null : "Bearer " + token;
    }

    private static String tokenOf(Config config) {
        if (config.getOauthTokenProvider() != null) return config.getOauthTokenProvider().getToken();
        if (config.getOauthToken() != null) return config.getOauthToken();
        var provider = config.getAuthProvider();
        if (provider != null && "oidc".equals(provider.getName()) && OpenIDConnectionUtils.idTokenExpired(config)) {
            var toIssuer = new JdkHttpClientFactory().newBuilder();
            return OpenIDConnectionUtils.resolveOIDCTokenFromAuthConfig(config, provider.getConfig(), toIssuer)
                    .orTimeout(REREAD_AFTER, TimeUnit.NANOSECONDS).join();
        }
        return config.getAutoOAuthToken() != null ? config.getAutoOAuthToken() : fromTokenFile(config);
    }

    /** fabric8 ignores this field of a kubeconfig's user. */
    private static String fromTokenFile(Config config) {
        File kubeconfig = config.getFileWithAuthInfo();
        if (kubeconfig == null) return null;
        for (var user : KubeConfigUtils.parseConfig(kubeconfig).getUsers()) {
            boolean isCurrent = config.getCurrentContext().getContext().getUser().equals(user.getName());
            if (!isCurrent || user.getUser() == null || user.getUser().getTokenFile() == null) continue;
            try {
                return Files.readString(kubeconfig.toPath().resolveSibling(user.getUser().getTokenFile()));
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
        return null;
    }
}
