package dev.dlock;

import static dev.dlock.Time.SECOND;

import io.netty.handler.proxy.ProxyConnectException;
import java.net.UnknownHostException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.security.cert.CertificateException;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What a failed request means to the caller, with the next step. */
final class Failures {
    private static final long LONGEST_RETRY_AFTER_SECONDS = 60;
    private static final Pattern UNKNOWN_FIELD = Pattern.compile("strict decoding error: unknown field \"([^\"]*)");
    private static final Pattern PROXY_LOGIN = Pattern.compile("status: 407|authStatus|authMethod");
    private static final String PROXY_WANTS_LOGIN = "proxy authorization required: check its user and password";

    private final Link link;
    private final String server;
    private final String namespace;

    Failures(Link link, String namespace) {
        this.link = link;
        this.server = link.server;
        this.namespace = namespace;
    }

    Reply.Failure of(Answer answer) {
        Problem problem = answer.cause() != null ? explain(answer.cause()) : explain(answer);
        return new Reply.Failure(kind(answer), problem, !link.hasMetServer(), retryAfter(answer));
    }

    static Throwable rootOf(Throwable failure) {
        return causes(failure).reduce(failure, (a, b) -> b);
    }

    private static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(20);
    }

    /** What went wrong at the root. Some of the JDK's messages are only a file's or a host's name. */
    static String words(Throwable failure) {
        Throwable root = rootOf(failure);
        if (root instanceof NoSuchFileException) return "No such file";
        if (root instanceof AccessDeniedException) return "Permission denied";
        if (root instanceof UnknownHostException) return "unknown host " + root.getMessage();
        String said = Text.brief(Objects.requireNonNullElse(root.getMessage(), root.getClass().getSimpleName()), 500);
        if (root instanceof ProxyConnectException && PROXY_LOGIN.matcher(said).find()) return PROXY_WANTS_LOGIN;
        boolean isDistrusted = failure instanceof Connection.NotSent
                && causes(failure).anyMatch(CertificateException.class::isInstance);
        return isDistrusted ? "invalid peer certificate: " + said : said;
    }

    private static Reply.Kind kind(Answer answer) {
        if (answer.cause() != null) {
            boolean wasNotSent =
                    answer.cause() instanceof Connection.NotSent || answer.cause() instanceof Exchange.LoginPending;
            return wasNotSent ? Reply.Kind.UNSERVED : Reply.Kind.UNANSWERED;
        }
        return switch (answer.code()) {
            case 401, 403 -> Reply.Kind.DENIED;
            case 409 -> Reply.Kind.CONFLICT;
            case 429 -> Reply.Kind.UNSERVED;
            case 408 -> Reply.Kind.UNANSWERED;
            default -> answer.code() >= 500 ? Reply.Kind.UNANSWERED : Reply.Kind.REJECTED;
        };
    }

    private static long retryAfter(Answer answer) {
        String header = answer.headers().get("Retry-After", "");
        long seconds = header.matches("\\d{1,10}")
                ? Long.parseLong(header) : answer.body().at("/details/retryAfterSeconds").asLong();
        return Time.clamp(seconds, answer.code() == 429 ? 1 : 0, LONGEST_RETRY_AFTER_SECONDS) * SECOND;
    }

    private Problem explain(Throwable cause) {
        if (cause instanceof Exchange.LoginPending) {
            return Problem.unavailable("the credentials were refused, and " + link.login.source
                    + " has not answered yet: finish the login");
        }
        if (cause instanceof TimeoutException) {
            return !link.hasMetServer() ? Problem.noAnswer(server) : Problem.unavailable(server + " gave no answer in "
                    + "time: it, its etcd or the network is slow or down. Check `kubectl get --raw /readyz`");
        }
        return Problem.unreachable(server, words(cause));
    }

    private Problem explain(Answer answer) {
        // A proxy's refusal is plain text or HTML.
        String message = answer.body().path("message").asText(answer.text()).strip();
        String said = Text.brief(message, 600);
        return switch (answer.code()) {
            case 401 -> new Problem(Problem.Kind.UNAUTHENTICATED, server + " does not accept the credentials"
                    + (link.login.failure() == null ? "" : " (" + link.login.failure() + ")")
                    + ": log in again, or use a fresh token");
            case 403 -> new Problem(Problem.Kind.FORBIDDEN, explainDenial(message, said));
            case 404 -> answer.body().at("/details/kind").asText().equals("namespaces")
                    ? Problem.invalid("the namespace " + namespace + " does not exist: name another, or run "
                            + "`kubectl create namespace " + namespace + "`")
                    : Problem.unavailable("dlock is not installed in this cluster (its CRDs are missing): check the "
                            + "context, or follow the README to `helm install` it");
            case 407 -> Problem.unreachable(server, PROXY_WANTS_LOGIN);
            case 400, 413, 422 -> explainRejection(message, said);
            default -> Problem.unavailable(server + " answered " + answer.code() + " (" + said + "): try again");
        };
    }

    private String explainDenial(String message, String said) {
        if (message.contains("\" cannot ") && message.contains("in API group \"dlock.dev\"")) {
            return said + ": ask for a RoleBinding to the ClusterRole dlock-user there";
        }
        if (!message.contains("exceeded quota: ")) return said;
        return "a quota refuses the claim (" + said + "): delete old claims, or raise it. "
                + "See `kubectl describe quota -n " + namespace + "`";
    }

    private Problem explainRejection(String message, String said) {
        if (message.contains("HTTP request to an HTTPS server")) {
            return Problem.unavailable(server + " wants TLS: begin the kubeconfig's `server` with https://");
        }
        Matcher unknown = UNKNOWN_FIELD.matcher(message);
        return unknown.find() ? lacks(Text.brief(unknown.group(1), 100)) : Problem.invalid(said);
    }

    private static Problem lacks(String option) {
        return Problem.unavailable("the CRDs in this cluster are older than this client, and lack " + option
                + ": upgrade dlock with `helm upgrade`");
    }
}
