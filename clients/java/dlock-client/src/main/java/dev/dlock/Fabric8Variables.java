package dev.dlock;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * The properties and variables by which fabric8, and so dlock 0.1, picks a cluster and a namespace. Other clients
 * ignore them. Where they point elsewhere, either choice could give two holders, so the client refuses to start.
 */
final class Fabric8Variables {
    private Fabric8Variables() {}

    static void checkCluster(Kubeconfig found) {
        URI server = Settings.serverUrl(found.cluster().text("server"));
        String advice = ", but dlock uses " + Route.address(server) + ": unset that, set KUBECONFIG, or pass a Config";
        String master = setting("kubernetes.master");
        if (master != null) {
            URI named = Settings.serverUrl(master.contains("://") ? master : "https://" + master);
            Checks.require(Route.address(named).equals(Route.address(server))
                    && named.getPath().equals(server.getPath()),
                    origin("kubernetes.master") + " names the cluster at " + Route.address(named) + advice);
        }
        String tryFiles = "kubernetes.auth.tryKubeConfig";
        Checks.require(found.isOwnCluster() || !isOff(tryFiles), origin(tryFiles) + " rules out a kubeconfig" + advice);
    }

    static String checkNamespace(Kubeconfig found) {
        String cause = "kubernetes.namespace";
        String other = setting(cause);
        if (other == null && found.isOwnCluster() && isOff("kubernetes.tryNamespacePath")) {
            cause = "kubernetes.tryNamespacePath";
            other = "default";
        } else if (other == null && found.isOwnCluster() && setting("kubenamespace") != null) {
            cause = "kubenamespace";
            other = namespaceIn(Path.of(setting(cause)));
        }
        if (other == null || other.equals(found.namespace())) return found.namespace();
        throw Problem.invalid(origin(cause) + " picks the namespace " + other + ", but the command line and other "
                + "clients use " + found.namespace() + " here: set DLOCK_NAMESPACE to the one you mean").toException();
    }

    private static String namespaceIn(Path file) {
        try {
            return Text.brief(Files.readString(file).strip(), 64);
        } catch (IOException missing) {
            return "default";
        }
    }

    private static boolean isOff(String property) {
        return setting(property) != null && !Boolean.parseBoolean(setting(property));
    }

    /** Null if it is not set. */
    private static String setting(String property) {
        String value = System.getProperty(property, "");
        return value.isEmpty() ? Settings.variable(origin(property)).orElse(null) : value;
    }

    /** The property, or else the variable that stands in for it. */
    private static String origin(String property) {
        boolean isProperty = !System.getProperty(property, "").isEmpty();
        return isProperty ? "the property " + property : property.toUpperCase(Locale.ROOT).replace('.', '_');
    }
}
