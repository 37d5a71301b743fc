package dev.dlock;

/** One request about a contender's claim name. */
sealed interface Call {
    Call READ = new Read();

    /** Creates the claim, with a new renewTime that marks it as unacknowledged. */
    record Create(Spec spec) implements Call {}

    record Read() implements Call {}

    /** Writes a new renewTime, and the TTL unless that is null. This acknowledges a grant. */
    record Renew(String uid, Span ttl) implements Call {}

    /** Writes a new renewTime that keeps the mark, to this very version of this very claim. */
    record KeepPlace(Claim claim) implements Call {}

    record Abandon(String uid, String reason) implements Call {}

    record Done(String uid) implements Call {}

    /** Deletes this very version of this very claim. */
    record Delete(Claim claim) implements Call {}

    /** Reads the heartbeat of the operators that serve the claim's namespace. */
    record Heartbeat() implements Call {}
}
