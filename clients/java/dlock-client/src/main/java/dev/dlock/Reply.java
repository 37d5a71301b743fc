package dev.dlock;

/** How a call ended. */
sealed interface Reply {
    /** The claim of that name, whatever its UID. */
    record Found(Claim claim) implements Reply {}

    /** When the API server last stored the heartbeat, in the form of {@link Claim#created}. */
    record Heartbeat(String at) implements Reply {}

    /** The claim or the heartbeat does not exist, or the claim has been replaced. */
    record Missing() implements Reply {}

    /** The delete happened. */
    record Deleted() implements Reply {}

    /**
     * It did not succeed.
     *
     * @param problem what to tell the caller, if no attempt follows
     * @param isFirstContact whether the API server has never answered this client, so that its address may be wrong
     * @param retryAfter how long the API server asks to be left alone
     */
    record Failure(Kind kind, Problem problem, boolean isFirstContact, long retryAfter) implements Reply {}

    /** What a failed request may have done, and whether a repeat could succeed. */
    enum Kind {
        /** The object exists already, or has another version or UID. */
        CONFLICT,
        /** It did not happen, and may work later. */
        UNSERVED,
        /** It may have happened, or may yet. */
        UNANSWERED,
        /** The caller's credentials or rights were refused. */
        DENIED,
        /** It did not happen, and a repeat would fare the same. */
        REJECTED
    }
}
