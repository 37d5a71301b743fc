package dev.dlock;

import java.time.Instant;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What went wrong, with the next step. It becomes an exception on the thread that is told, so that the stack trace is
 * the caller's. {@code reason}, {@code holder} and {@code at} may be null.
 */
record Problem(Kind kind, String message, String reason, String holder, Instant at) {
    static final String GONE = "Gone";

    enum Kind { BUSY, ALREADY_DONE, SUPERSEDED, LOST, UNAUTHENTICATED, FORBIDDEN, UNAVAILABLE, INVALID }

    Problem {
        message = Text.printable(message);
    }

    Problem(Kind kind, String message) {
        this(kind, message, null, null, null);
    }

    static Problem invalid(String message) {
        return new Problem(Kind.INVALID, message);
    }

    static Problem unavailable(String message) {
        return new Problem(Kind.UNAVAILABLE, message);
    }

    static Problem unreachable(String server, String cause) {
        return unavailable("cannot reach " + server + " (" + cause
                + "): check the network, and the context with `kubectl cluster-info`");
    }

    static Problem noAnswer(String server) {
        return unreachable(server, "no answer in time");
    }

    static Problem busy(Claim claim, String reason, String why) {
        return new Problem(Kind.BUSY, "did not get the lock " + claim.spec.lock() + ": " + why, reason, null, null);
    }

    static Problem lost(Claim claim, String reason, String why) {
        return new Problem(Kind.LOST, "lost the lock " + claim.spec.lock() + ": " + why, reason, null, null);
    }

    static Problem deleted(Claim claim) {
        return lost(claim, GONE, "its claim " + claim.name + " was released or deleted");
    }

    static Problem stillWaiting(Claim claim) {
        String why = "its claim " + claim.name + " is still waiting. " + claim.message();
        return busy(claim, "Queued", why.stripTrailing());
    }

    static Problem enclosingEnded(String name, String lock) {
        String why = "the enclosing claim " + name + " does not hold " + lock + ": for a new hold, unset DLOCK_CLAIM";
        return new Problem(Kind.LOST, why, GONE, null, null);
    }

    /** For a report of success on a claim that has no key. */
    static Problem noKey(Claim claim, String sequel) {
        return invalid("the claim " + claim.name + " was made without once, so it has no key to record: " + sequel);
    }

    /** The loss that a stored claim shows, or null. */
    static Problem lossOf(Claim claim) {
        if (claim.hasKeyToRecord()) return lost(claim, "Done", "its work was reported as done");
        if (claim.isFinal() || claim.phase == Claim.Phase.REVOKED) return lost(claim, claim.reason(), claim.message());
        String abandon = claim.spec.text("abandon");
        if (abandon != null) return lost(claim, "Abandoned", "it was abandoned: " + abandon);
        return claim.isDeleting ? deleted(claim) : null;
    }

    /** What a Refused claim means to its caller. */
    static Problem refusalOf(Claim claim) {
        Problem busy = busy(claim, claim.reason(), claim.message());
        return switch (claim.reason()) {
            case "AlreadyDone" -> alreadyDone(claim);
            case "Superseded", "Preempted" -> new Problem(Kind.SUPERSEDED, busy.message);
            case "Forbidden" -> new Problem(Kind.FORBIDDEN, busy.message);
            case "Invalid", "UnknownItem", "CannotReenter" -> invalid(busy.message);
            case "BackendKeyInvalid", "BackendUnknown" -> invalid(busy.message);
            case "BackendUnavailable", "LockUnavailable" -> unavailable(busy.message);
            default -> busy;
        };
    }

    /** The first that is not null, or null. */
    static Problem first(Problem one, Problem other) {
        return one != null ? one : other;
    }

    /** Does nothing for null. */
    static void raise(Problem problem) {
        if (problem != null) throw problem.toException();
    }

    boolean isDenial() {
        return kind == Kind.UNAUTHENTICATED || kind == Kind.FORBIDDEN;
    }

    DlockException toException() {
        return switch (kind) {
            case BUSY -> new LockBusyException(message, reason, holder);
            case ALREADY_DONE -> new AlreadyDoneException(message, holder, at);
            case SUPERSEDED -> new SupersededException(message);
            case LOST -> new LockLostException(message, reason);
            case UNAUTHENTICATED -> new UnauthenticatedException(message);
            case FORBIDDEN -> new ForbiddenException(message);
            case UNAVAILABLE -> new UnavailableException(message);
            case INVALID -> new InvalidException(message);
        };
    }

    /** The caller may have no right to read the lock, so who and when come from the refusal. */
    private static Problem alreadyDone(Claim claim) {
        String said = claim.message();
        String message = "nothing to do under the lock " + claim.spec.lock() + ": " + said;
        String key = Text.printable(claim.spec.json().path("once").asText());
        String words = Pattern.quote("\"" + key + "\" was done by ") + "(.*) at (.*?)\\.*";
        Matcher found = Pattern.compile(words, Pattern.DOTALL).matcher(said);
        if (!found.matches()) return new Problem(Kind.ALREADY_DONE, message);
        String holder = Text.printable(found.group(1));
        return new Problem(Kind.ALREADY_DONE, message, null, holder, Text.instant(found.group(2)));
    }
}
