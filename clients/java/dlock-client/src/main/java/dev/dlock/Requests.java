package dev.dlock;

import static dev.dlock.Time.ATTEMPT;
import static dev.dlock.Time.SECOND;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.net.URLEncoder;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;

/** A client's requests to the API server. Only checked and hashed names go into a URL. */
final class Requests {
    /** The label by which a client's watch finds its own claims. */
    static final String CLIENT_LABEL = "dlock.dev/client";
    /** A restored claim has no client, and would take its lock for nobody. */
    private static final String NO_BACKUP_LABEL = "velero.io/exclude-from-backup";
    private static final String API_VERSION = "dlock.dev/v1alpha1";
    /** Has the API server reject a field that its CRDs lack, which it would otherwise drop in silence. */
    static final String STRICTLY = "?fieldManager=dlock&fieldValidation=Strict";

    final Link link;
    final String namespace;
    final Failures failures;
    final String clientId = UUID.randomUUID().toString();
    /** Their path. */
    final String claims;
    private final Heartbeats heartbeats = new Heartbeats(this);

    Requests(Link link, String namespace) {
        this.link = link;
        this.namespace = namespace;
        this.failures = new Failures(link, namespace);
        this.claims = path(namespace, "lockclaims");
    }

    /** Makes a contender's call about the claim of this name. */
    void perform(String name, Call call, long timeout, Consumer<Reply> then) {
        Exchange.Listener reply = answer -> then.accept(reply(name, call, answer));
        if (call instanceof Call.Create create) {
            ObjectNode claim = Json.object().put("apiVersion", API_VERSION).put("kind", "LockClaim");
            claim.putObject("metadata").put("name", name).putObject("labels")
                    .put(CLIENT_LABEL, clientId).put(NO_BACKUP_LABEL, "true");
            claim.set("spec", create.spec().with(spec -> spec.put("renewTime", markedRenewTime())).json());
            send("POST", claims + STRICTLY, claim, timeout, reply);
        } else if (call instanceof Call.Delete delete) {
            ObjectNode options = Json.object().set("preconditions", sameVersion(delete.claim()));
            send("DELETE", claims + "/" + name, options, timeout, reply);
        } else if (call instanceof Call.Read) {
            send("GET", claims + "/" + name, null, timeout, reply);
        } else if (call instanceof Call.Heartbeat) {
            heartbeats.read(timeout, then);
        } else {
            patch(name, call, timeout, then);
        }
    }

    /** One attempt to delete a claim that no caller was granted. */
    void discard(String name) {
        send("DELETE", claims + "/" + name, Json.object(), ATTEMPT, answer -> { });
    }

    /** Gives the status of a claim's lock, or a missing node if that cannot be read. */
    void readLockStatus(Spec spec, long timeout, Consumer<JsonNode> then) {
        send("GET", lockPath(spec), null, timeout,
                answer -> then.accept(answer.isSuccess() ? answer.body().path("status") : MissingNode.getInstance()));
    }

    String lockPath(Spec spec) {
        return path(spec.lockNamespace(namespace), "distributedlocks/" + Names.lockObject(spec.lock()));
    }

    /** This client's claims as the server's cache has them, then each change. */
    Exchange watchClaims(long lifetime, Exchange.Listener listener) {
        String own = "labelSelector=" + URLEncoder.encode(CLIENT_LABEL + "=" + clientId, UTF_8);
        String path = claims + "?" + own + "&resourceVersion=0&watch=true&timeoutSeconds=" + lifetime / SECOND;
        return new Exchange(link, new Exchange.Request("GET", path, null, true), ATTEMPT, listener);
    }

    private void patch(String name, Call call, long timeout, Consumer<Reply> then) {
        ObjectNode patch = Json.object();
        ObjectNode metadata = patch.putObject("metadata");
        ObjectNode spec = patch.putObject("spec");
        if (call instanceof Call.Renew renew) {
            metadata.put("uid", renew.uid());
            spec.put("renewTime", newRenewTime());
            if (renew.ttl() != null) spec.put("ttl", renew.ttl().text());
        } else if (call instanceof Call.KeepPlace keep) {
            metadata.setAll(sameVersion(keep.claim()));
            spec.put("renewTime", markedRenewTime());
        } else if (call instanceof Call.Abandon abandon) {
            metadata.put("uid", abandon.uid());
            spec.put("abandon", abandon.reason());
        } else {
            metadata.put("uid", ((Call.Done) call).uid());
            spec.put("done", true);
        }
        send("PATCH", claims + "/" + name + STRICTLY, patch, timeout, answer -> {
            Reply written = reply(name, call, answer);
            if (answer.code() != 409 && answer.code() != 422) {
                then.accept(written);
                return;
            }
            // Another UID is reported as a conflict or an invalid change. Only a read tells it from other rejections.
            perform(name, Call.READ, timeout, read -> {
                if (read instanceof Reply.Found found) {
                    then.accept(found.claim().uid.equals(metadata.get("uid").asText()) ? written : new Reply.Missing());
                } else {
                    then.accept(read);
                }
            });
        });
    }

    private Reply reply(String name, Call call, Answer answer) {
        if (answer.saysAbsent(claims + "/" + name) && !(call instanceof Call.Create)) return new Reply.Missing();
        if (!answer.isSuccess()) return failures.of(answer);
        if (call instanceof Call.Delete && answer.body().isObject()) return new Reply.Deleted();
        try {
            return new Reply.Found(new Claim(answer.body()));
        } catch (IllegalArgumentException unreadable) {
            return failures.of(Answer.none(unreadable));
        }
    }

    /** The path begins with the API group. */
    void send(String method, String path, JsonNode body, long timeout, Exchange.Listener listener) {
        new Exchange(link, new Exchange.Request(method, path, body, false), timeout, listener);
    }

    private static String path(String namespace, String rest) {
        return API_VERSION + "/namespaces/" + namespace + "/" + rest;
    }

    /** What makes a write a compare-and-swap. */
    static ObjectNode sameVersion(Claim claim) {
        return Json.object().put("uid", claim.uid).put("resourceVersion", Long.toString(claim.version));
    }

    /** A repeated value would be a silent no-op, so this does not rely on the clock moving. */
    private static String newRenewTime() {
        String random = HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextInt());
        return Instant.now().truncatedTo(ChronoUnit.MILLIS) + " " + random;
    }

    private static String markedRenewTime() {
        return newRenewTime() + Claim.UNACKNOWLEDGED;
    }
}
