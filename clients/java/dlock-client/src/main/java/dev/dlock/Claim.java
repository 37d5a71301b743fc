package dev.dlock;

import static dev.dlock.Time.NONE;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Locale;

/** One version of a LockClaim, as the API server showed it. */
final class Claim {
    /** Ends the renewTime of a claim whose client will acknowledge its grant if it is asked to. */
    static final String UNACKNOWLEDGED = " dlock.dev/unacknowledged";

    /** A claim is NEW until an operator has seen it. */
    enum Phase { NEW, WAITING, HELD, REVOKED, EXPIRED, REFUSED, RELEASED }

    final String namespace;
    final String name;
    final String uid;
    /** To the second and in UTC, so that it sorts as text. */
    final String created;
    final long version;
    final long generation;
    /** It changes each time that the hold is taken over. */
    final String turn;
    final boolean isDeleting;
    final Spec spec;
    final JsonNode status;
    final Phase phase;
    /** Null if the spec names none. */
    final Span ttlAskedFor;
    /** Null until an operator has said. */
    final Span ttlInForce;

    /** Throws {@link IllegalArgumentException} if this is no claim that the client can understand. */
    Claim(JsonNode json) {
        JsonNode metadata = json.path("metadata");
        if (!(json.path("spec") instanceof ObjectNode fields) || !metadata.has("uid")) {
            throw new IllegalArgumentException("the answer is not a claim");
        }
        namespace = metadata.path("namespace").asText();
        name = metadata.path("name").asText();
        uid = metadata.path("uid").asText();
        created = metadata.path("creationTimestamp").asText();
        version = Long.parseLong(metadata.path("resourceVersion").asText());
        generation = metadata.path("generation").asLong();
        turn = metadata.path("annotations").path(HandOver.TURN).asText("0");
        isDeleting = metadata.hasNonNull("deletionTimestamp");
        spec = new Spec(fields);
        status = json.path("status");
        phase = Phase.valueOf(status.path("phase").asText("New").toUpperCase(Locale.ROOT));
        ttlAskedFor = Span.parse(spec.text("ttl"));
        ttlInForce = Span.parse(status.path("ttl").textValue());
    }

    String reason() {
        return Json.condition(status, "Acquired").path("reason").asText();
    }

    String message() {
        return Json.condition(status, "Acquired").path("message").asText();
    }

    boolean wasGranted() {
        return status.hasNonNull("token");
    }

    /** {@link Time#NONE} unless its lock has a backend. */
    long confirmedGeneration() {
        return status.path("confirmedGeneration").asLong(NONE);
    }

    boolean isTtlCapped() {
        return !Json.condition(status, "TTLCapped").isMissingNode();
    }

    boolean isQueued() {
        return !isDeleting && (phase == Phase.NEW || phase == Phase.WAITING);
    }

    boolean isFinal() {
        return phase == Phase.EXPIRED || phase == Phase.REFUSED || phase == Phase.RELEASED;
    }

    /** Whether it can never be Held again. */
    boolean isOver() {
        return isDeleting || isFinal();
    }

    /** Or will have as soon as an operator sees it. Only a person may delete it then. */
    boolean hasEndedUncleanly() {
        return phase == Phase.EXPIRED || spec.has("abandon") && !isFinal();
    }

    /** Whether it reports its work as done, and no operator has recorded that yet. */
    boolean hasKeyToRecord() {
        return spec.has("once") && spec.isDone() && wasGranted() && !isFinal();
    }

    /** Whether an operator has recorded its key, and ended it for that. */
    boolean isRecorded() {
        return isFinal() && reason().equals("Done");
    }

    boolean isUnacknowledged() {
        return spec.json().path("renewTime").asText().endsWith(UNACKNOWLEDGED);
    }

    /** This stays so for a moment after the acknowledgement. */
    boolean isAskedToAcknowledge() {
        return phase == Phase.HELD && !Json.condition(status, "AwaitingAcknowledgement").isMissingNode();
    }

    /** Whether it is Held, and nobody may act on that before a renewal without the mark. */
    boolean awaitsAcknowledgement() {
        return isAskedToAcknowledge() && isUnacknowledged();
    }
}
