package dev.dlock;

/** What a contender's driver must do. A null problem means success. */
sealed interface Action {
    /** Makes the call, and gives the contender its reply. {@code canWait} lets it queue behind other such calls. */
    record Send(Call call, long timeout, boolean canWait) implements Action {}

    /** Gives no reply to any call under way. */
    record HangUp() implements Action {}

    record Granted(Claim claim) implements Action {}

    record Failed(Problem problem) implements Action {}

    /** Answers the request for a longer TTL. */
    record Extended(Problem problem) implements Action {}

    /** Answers the caller's last word. */
    record Parted(Problem problem) implements Action {}

    /** The same, if that was DONE. One of the two is null. */
    record Reported(Receipt receipt, Problem problem) implements Action {}

    /** Hands the caller over to a new contender, with a new claim name. */
    record FileAgain(Terms terms) implements Action {}
}
