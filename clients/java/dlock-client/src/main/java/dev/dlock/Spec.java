package dev.dlock;

import static dev.dlock.Time.NEVER;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.function.Consumer;

/** A claim's spec, as it is stored. Nothing changes the JSON in place. */
record Spec(ObjectNode json) {
    Spec with(Consumer<ObjectNode> change) {
        ObjectNode copy = json.deepCopy();
        change.accept(copy);
        return new Spec(copy);
    }

    boolean has(String field) {
        return json.hasNonNull(field);
    }

    /** Null if the field is not set. */
    String text(String field) {
        return json.path(field).textValue();
    }

    String lock() {
        return json.path("lock").asText();
    }

    String lockNamespace(String claimNamespace) {
        return json.path("lockNamespace").asText(claimNamespace);
    }

    boolean isShared() {
        return "Shared".equals(text("mode"));
    }

    boolean isDone() {
        return json.path("done").asBoolean();
    }

    /** {@link Time#NEVER} if there is no limit. */
    long waitTimeout() {
        return has("waitTimeout") ? Span.parse(text("waitTimeout")).nanos() : NEVER;
    }

    Spec withWaitTimeout(Duration limit) {
        return with(json -> json.put("waitTimeout", Span.of("timeout", limit).text()));
    }

    /** With the part of its time-out that is left. */
    Spec afterWaiting(long waited) {
        return has("waitTimeout") ? withWaitTimeout(Duration.ofNanos(Math.max(0, waitTimeout() - waited))) : this;
    }
}
