package dev.dlock;

/**
 * What stays the same for all the claims of one acquisition.
 *
 * @param isRenewed false if the hold is to end one TTL after its grant
 * @param began when the caller asked
 * @param isRefiled whether an earlier claim has used up a part of the time-out
 * @param jitter a random share that is added to each pause, in 256ths, so that clients do not return together
 * @param server names the API server in messages
 */
record Terms(Spec spec, boolean isRenewed, long began, boolean isRefiled, int jitter, String server) {
    Terms refiled() {
        return new Terms(spec, isRenewed, began, true, jitter, server);
    }
}
