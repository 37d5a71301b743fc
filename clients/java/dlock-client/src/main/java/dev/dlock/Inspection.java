package dev.dlock;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeSet;

/** Reads a lock and then its claims, and reports on them as the operator would. */
final class Inspection {
    /** The order of the queue. */
    private static final Comparator<Claim> PLACE = Comparator.<Claim, Boolean>comparing(it -> !it.spec.has("reenters"))
            .thenComparingLong(it -> -it.spec.json().path("priority").asLong())
            .thenComparing(it -> it.created)
            .thenComparingLong(it -> it.status.path("arrival").asLong(it.version))
            .thenComparing(it -> it.uid);

    private Inspection() {}

    static Optional<LockReport> of(Session session, Spec named) throws InterruptedException {
        Requests requests = session.requests;
        return Errand.repeat(session, errand -> {
            JsonNode stored = errand.send("GET", requests.lockPath(named), null);
            JsonNode lock = stored != null ? stored : Json.object();
            String object = Names.lockObject(named.lock());
            String recorded = lock.at("/status/lockName").asText(lock.isEmpty() ? named.lock() : object);
            Map<String, Claim> claims = new HashMap<>();
            for (String spelling : new TreeSet<>(List.of(object, named.lock(), recorded))) {
                if (!Names.lockObject(spelling).equals(object)) continue;
                String selector = URLEncoder.encode("spec.lock=" + spelling.replaceAll("[\\\\,=]", "\\\\$0"), UTF_8);
                JsonNode list = errand.send("GET", requests.claims + "?fieldSelector=" + selector, null);
                for (JsonNode it : list.path("items")) {
                    var claim = new Claim(it);
                    if (claim.spec.lockNamespace(claim.namespace).equals(claim.namespace)) claims.put(claim.uid, claim);
                }
            }
            return report(recorded, requests.namespace, lock, claims);
        });
    }

    private static Optional<LockReport> report(
            String name, String namespace, JsonNode lock, Map<String, Claim> claims) {
        JsonNode status = lock.path("status");
        List<JsonNode> entries = new ArrayList<>();
        status.path("holders").forEach(entries::add);
        // A holder that was granted ahead is not in the lock yet, and its first second has no lock at all.
        JsonNode ahead = claims.values().stream().filter(Inspection::holdsAhead)
                .filter(claim -> entries.stream().noneMatch(it -> it.path("uid").asText().equals(claim.uid)))
                .map(Inspection::entryOf).findFirst().orElse(null);
        if (ahead == null && lock.isEmpty()) return Optional.empty();
        if (ahead != null) {
            long token = ahead.path("token").asLong();
            // The claims were read after the lock, so its holder may have come and gone since.
            entries.removeIf(it -> it.path("token").asLong() <= token && !claims.containsKey(it.path("uid").asText()));
            entries.add(ahead);
            status = Json.object().put("phase", "Held").put("token", Math.max(token, status.path("token").asLong()));
        }
        return Optional.of(new LockReport(name, namespace, status.path("phase").asText("Free"),
                lock.at("/spec/permits").asInt(1),
                status.hasNonNull("token") ? OptionalLong.of(status.get("token").asLong()) : OptionalLong.empty(),
                text(Json.condition(status, "Ready").path("message")),
                entries.stream().map(it -> holder(it, claims.get(it.path("uid").asText()))).toList(),
                claims.values().stream().filter(Claim::isQueued).sorted(PLACE).map(Inspection::waiter).toList()));
    }

    private static boolean holdsAhead(Claim claim) {
        return (claim.phase == Claim.Phase.HELD || claim.phase == Claim.Phase.REVOKED) && !claim.isDeleting
                && claim.status.path("grantedAhead").asBoolean() && !claim.reason().equals("LockLost");
    }

    private static JsonNode entryOf(Claim claim) {
        return Json.object().put("claim", claim.name).put("namespace", claim.namespace).put("uid", claim.uid)
                .put("mode", claim.spec.text("mode")).put("permits", claim.spec.json().path("permits").asInt(1))
                .put("token", claim.status.path("token").asLong())
                .put("acquiredAt", claim.status.path("acquiredAt").asText());
    }

    /** The claim is null if it is gone, or in another namespace. */
    private static LockReport.Holder holder(JsonNode entry, Claim claim) {
        return new LockReport.Holder(entry.path("claim").asText(), entry.path("namespace").asText(),
                claim == null ? entry.path("holder").asText() : holderOf(claim),
                Optional.ofNullable(claim).map(it -> it.spec.text("note")), entry.path("mode").asText("Exclusive"),
                entry.path("permits").asInt(1), text(entry.path("item")), entry.path("token").asLong(),
                entry.path("slot").asInt(), Text.instant(entry.path("acquiredAt").asText()),
                text(entry.path("revoked")), text(entry.at("/ended/outcome")));
    }

    private static LockReport.Waiter waiter(Claim claim) {
        JsonNode spec = claim.spec.json();
        return new LockReport.Waiter(claim.name, claim.namespace, holderOf(claim), text(spec.path("note")),
                spec.path("mode").asText("Exclusive"), spec.path("permits").asInt(1), text(spec.path("item")),
                spec.path("priority").asInt(), Text.instant(claim.created), claim.reason());
    }

    private static String holderOf(Claim claim) {
        return text(claim.spec.json().path("holder")).filter(holder -> !holder.isEmpty()).orElse(claim.name);
    }

    private static Optional<String> text(JsonNode field) {
        return Optional.ofNullable(field.textValue());
    }
}
