package dev.dlock;

import static dev.dlock.Time.SECOND;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.function.Consumer;

/** One call of the filing, with the requests that reenterEnclosing and overrideFreeze add to it. */
record FilingCall(Requests requests, String name, long timeout, Consumer<Reply> then) {
    /** No field of a claim: the filing puts {@code reenters} in its place. */
    static final String REENTER_ENCLOSING = "reenterEnclosing";
    private static final long USER_NAME_TIME = 2 * SECOND;

    void perform(Call call) {
        if (call instanceof Call.Create create) {
            Spec spec = create.spec();
            int unread = spec.has(REENTER_ENCLOSING) && !spec.has("reenters") ? Enclosing.NAMES.size() : 0;
            reenter(spec.with(json -> json.remove(REENTER_ENCLOSING)), unread, null);
        } else {
            send(call);
        }
    }

    /**
     * Reads the enclosing claims from the innermost on. It fails if the hold of this lock is over: a new one would hide
     * that the caller has not had the lock all along. {@code lost} names such a claim, or is null.
     */
    private void reenter(Spec spec, int unread, String lost) {
        if (unread == 0 && lost == null) {
            tryOverride(spec);
        } else if (unread == 0) {
            then.accept(new Reply.Failure(Reply.Kind.REJECTED, Problem.enclosingEnded(lost, spec.lock()), false, 0));
        } else {
            String outer = Enclosing.NAMES.get(unread - 1);
            requests.perform(outer, Call.READ, timeout, reply -> {
                Claim claim = reply instanceof Reply.Found found ? found.claim() : null;
                if (reply instanceof Reply.Failure) {
                    then.accept(reply);
                } else if (claim == null || !requests.lockPath(claim.spec).equals(requests.lockPath(spec))) {
                    reenter(spec, unread - 1, claim == null && Names.isHashedFrom(outer, spec.lock()) ? outer : lost);
                } else if (claim.phase != Claim.Phase.HELD || Problem.lossOf(claim) != null) {
                    reenter(spec, 0, outer);
                } else {
                    tryOverride(spec.with(json -> json.putObject("reenters").put("name", outer).put("uid", claim.uid)));
                }
            });
        }
    }

    /** Tries the right first, so that a caller without it changes nothing. */
    private void tryOverride(Spec spec) {
        if (!spec.has("overrideFreeze")) {
            send(new Call.Create(spec));
            return;
        }
        requests.send("PATCH", requests.lockPath(spec) + "?dryRun=All", Json.object(), timeout, answer -> {
            if (answer.isSuccess()) {
                send(new Call.Create(spec));
            } else if (answer.code() == 404) {
                // A lock that does not exist has no freeze.
                send(new Call.Create(spec.with(json -> json.remove("overrideFreeze"))));
            } else {
                failAsAdmin(answer, false);
            }
        });
    }

    private void send(Call call) {
        requests.perform(name, call, timeout, reply -> {
            Claim claim = reply instanceof Reply.Found found ? found.claim() : null;
            if (claim != null && claim.isQueued() && claim.spec.has("overrideFreeze")) {
                recordOverride(claim);
            } else {
                then.accept(reply);
            }
        });
    }

    private void recordOverride(Claim claim) {
        requests.send("POST", "authentication.k8s.io/v1/selfsubjectreviews", Json.object(), USER_NAME_TIME, review -> {
            ObjectNode record = Json.object().put("reason", claim.spec.text("overrideFreeze"));
            String user = review.body().at("/status/userInfo/username").textValue();
            if (user != null) record.put("by", Text.first(user, Checks.MAX_HOLDER_CHARACTERS));
            ObjectNode patch = Json.object();
            patch.withObject("/metadata/annotations").put("dlock.dev/override-" + claim.uid, record.toString());
            requests.send("PATCH", requests.lockPath(claim.spec) + Requests.STRICTLY, patch, timeout, answer -> {
                if (answer.isSuccess()) {
                    then.accept(new Reply.Found(claim));
                } else {
                    failAsAdmin(answer, true);
                }
            });
        });
    }

    /** Once the claim is filed, the contender must look for it again. */
    private void failAsAdmin(Answer answer, boolean isFiled) {
        Reply.Failure failure = requests.failures.of(answer);
        String message = failure.problem().message().replace("ClusterRole dlock-user", "ClusterRole dlock-admin");
        then.accept(new Reply.Failure(isFiled ? Reply.Kind.UNANSWERED : failure.kind(),
                new Problem(failure.problem().kind(), message), failure.isFirstContact(), failure.retryAfter()));
    }
}
