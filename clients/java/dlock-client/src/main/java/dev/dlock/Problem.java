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
    private static final String FIND_OPERATOR =
            ": check that one runs, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`";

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

    static Problem noOperator(String namespace) {
        return unavailable("no dlock operator serves namespace " + namespace + FIND_OPERATOR);
    }

    static Problem busyOperator(String namespace) {
        return unavailable("the operator is slow or busy in namespace " + namespace
                + ", and has not answered yet: see its log, and its metric dlock_queued_requests");
    }

    static Problem unknownOperator(String namespace, Problem cause) {
        return unavailable("no operator has answered in namespace " + namespace + ", and its heartbeat cannot be read ("
                + cause.message + ")" + FIND_OPERATOR);
    }

    /** Why a claim that has a phase, and that the API server has just shown, is still not usable. */
    static Problem notUsable(Claim claim) {
        if (claim.phase == Claim.Phase.WAITING) {
            return busy(claim, "TimedOut", "the wait timed out. " + claim.message());
        }
        if (claim.spec.isDone()) {
            return unavailable("the claim " + claim.name
                    + " has reported its work as done, and no operator has recorded that yet: check the operator");
        }
        return unavailable("the lock " + claim.spec.lock()
                + " was granted, but no renewal was confirmed in time: check the operator and the lock's backend");
    }

    /** For a caller whose request failed, and whose acknowledged claim may still stand. */
    static Problem stranded(Claim claim, Problem cause) {
        return unavailable(cause.message + ". The lock " + claim.spec.lock() + " was granted just before, "
                + "and may stay taken: once the cluster answers, run `dlock release -n " + claim.namespace
                + " --if-exists " + claim.name + "`");
    }

    static Problem placeLost(Claim claim) {
        return lost(claim, claim.reason(), "its claim " + claim.name + " has ended (" + claim.reason()
                + ") before the work began. A new one would pass newer claims of its group, so none is filed: "
                + "run this again only if it is still the newest");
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
    static Problem noKey(Claim claim) {
        return invalid("the claim " + claim.name
                + " was made without once, so it has no key to record: it was released instead");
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
