package dev.dlock;

import static dev.dlock.Time.PATIENCE;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A hold on its way to another process. Its text works once, because taking it over swaps the claim's turn for a new
 * one. The form of the text is shared by all clients.
 */
record HandOver(String namespace, String claim, String token, String turn) {
    static final String TURN = "dlock.dev/turn";
    private static final Pattern TEXT = Pattern.compile("([^_]+)_([^_]+)_([0-9]+)_([0-9a-f]{1,16})");

    static String textOf(Claim granted) {
        return String.join("_", granted.namespace, granted.name, granted.status.path("token").asText(), granted.turn);
    }

    static HandOver parse(String text, String ownNamespace) {
        Matcher parts = TEXT.matcher(requireNonNull(text, "text").strip());
        Checks.require(parts.matches() && Names.isNamespace(parts.group(1)) && Names.isObject(parts.group(2)),
                "the text is not that of a hold: pass what handOver returned");
        Checks.require(parts.group(1).equals(ownNamespace), "the hold is in the namespace " + parts.group(1)
                + ", and this client in " + ownNamespace + ": use a client for that one");
        return new HandOver(parts.group(1), parts.group(2), parts.group(3), parts.group(4));
    }

    /** No failure deletes the claim, whose work may be half done. */
    Hold take(Session session) throws InterruptedException {
        var taking = new Taking(session);
        try {
            session.adopt(Errand.repeat(session, taking), taking.caller);
            Problem.raise(Await.interruptibly(taking.caller.outcome));
            return new Hold(taking.caller);
        } catch (Throwable failure) {
            if (taking.caller == null) throw failure;
            if (failure instanceof DlockException told) session.loop.execute(() -> taking.caller.story.failed(told));
            Await.uninterruptibly(taking.caller.part(new Parting(Parting.Kind.DETACH, null, PATIENCE)));
            throw failure;
        }
    }

    /** Gives the claim, with a new turn and this client's label. */
    private final class Taking implements Errand.Attempt<Claim> {
        private final Session session;
        private final String newTurn = UUID.randomUUID().toString().substring(0, 8);
        /** Null until the claim has been read, which tells its lock. */
        private Caller caller;

        Taking(Session session) {
            this.session = session;
        }

        @Override
        public Claim make(Errand errand) throws Errand.Setback, InterruptedException {
            String path = session.requests.claims + "/" + claim;
            Claim seen = live(errand.send("GET", path, null));
            // An earlier attempt has landed.
            if (seen.turn.equals(newTurn)) return seen;
            if (!seen.turn.equals(turn)) {
                throw lost("TakenOver",
                        "the hold of " + seen.spec.lock() + " was taken over already: a text works once");
            }
            ObjectNode metadata = Requests.sameVersion(seen);
            metadata.putObject("annotations").put(TURN, newTurn);
            metadata.putObject("labels").put(Requests.CLIENT_LABEL, session.requests.clientId);
            return live(errand.send("PATCH", path + Requests.STRICTLY, Json.object().set("metadata", metadata)));
        }

        private Claim live(JsonNode json) {
            Claim seen = json == null ? null : new Claim(json);
            if (seen != null && caller == null) {
                caller = session.newCaller(seen.spec);
                session.loop.execute(() -> caller.story.waiting(Loop.now()));
            }
            if (seen == null || !seen.status.path("token").asText().equals(token)) {
                throw lost(Problem.GONE, "the hold has ended: its claim " + claim + " was released or deleted");
            }
            Problem.raise(Problem.lossOf(seen));
            return seen;
        }
    }

    private static DlockException lost(String reason, String message) {
        return new Problem(Problem.Kind.LOST, message, reason, null, null).toException();
    }
}
