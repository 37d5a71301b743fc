package dev.dlock;

/** The caller's last word about its claim, and how long it waits for the answer. Only ABANDON has a reason. */
record Parting(Kind kind, String reason, long patience) {
    enum Kind {
        /** It never took the grant, and did no work. */
        WITHDRAW,
        /** It has stopped. If the hold's time ran out first, its work counts as unfinished. */
        RELEASE_UNLESS_CUT_SHORT,
        /** Its work ended within the hold's time, however late this word comes. */
        RELEASE,
        /** It has stopped with its work unfinished. */
        ABANDON,
        /** The work of its key succeeded within the hold's time, however late this word comes. */
        DONE,
        /** Another process goes on with the hold, so the claim stays as it is. */
        DETACH
    }
}
