package dev.dlock;

import static dev.dlock.Time.SECOND;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.function.Consumer;

/** Adds to a failed request what its lock can tell: who holds it, or why a running operator cannot answer. */
final class Diagnosis {
    private static final long LOCK_READ = 2 * SECOND;

    private Diagnosis() {}

    static void complete(Problem problem, Spec spec, Requests requests, Consumer<Problem> then) {
        if (problem.kind() == Problem.Kind.BUSY) {
            requests.readLockStatus(spec, LOCK_READ, status -> then.accept(
                    new Problem(problem.kind(), problem.message(), problem.reason(), holder(status, spec), null)));
        } else if (problem.equals(Problem.busyOperator(requests.namespace))) {
            requests.readLockStatus(spec, LOCK_READ, status -> then.accept(
                    Problem.first(obstacle(status, spec), problem)));
        } else {
            then.accept(problem);
        }
    }

    /** The oldest holder in the way, and a live one before one whose permit only rests. Null if there is none. */
    private static String holder(JsonNode status, Spec spec) {
        String resting = null;
        for (JsonNode entry : status.path("holders")) {
            String item = entry.path("item").textValue();
            if (item != null && spec.has("item") && !item.equals(spec.text("item"))) continue;
            if (!entry.hasNonNull("ended")) return entry.path("holder").textValue();
            if (resting == null) resting = entry.path("holder").textValue();
        }
        return resting != null ? resting : status.path("externalHolder").textValue();
    }

    /** Null unless the operator cannot write one of the lock's claims. */
    private static Problem obstacle(JsonNode status, Spec spec) {
        JsonNode ready = Json.condition(status, "Ready");
        if (!ready.path("reason").asText().equals("ClaimUnavailable")) return null;
        return Problem.unavailable(
                "the operator cannot answer for the lock " + spec.lock() + ": " + ready.path("message").asText());
    }
}
