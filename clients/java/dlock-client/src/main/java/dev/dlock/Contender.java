package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.PATIENCE;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * The state machine for one claim name: when to file, renew, give up, delete, abandon or report success. It has no
 * clock and does no I/O. After each input, its driver calls {@link #poll} and carries out the actions.
 *
 * <p>It is a port of the Rust client's src/rules/contender, and the conformance suite's traces keep the two alike.
 */
final class Contender {
    private enum Stage { FILING, FAILING, WAITING, ADOPTING, HOLDING, LEAVING, DONE }

    private final Terms terms;
    private Stage stage;
    /** What a slow link or a slow API server adds to each wait for an answer. */
    private long slack;

    // Each is null until its stage is reached.
    private Filing filing;
    private Problem failure;
    private Tracker tracker;
    private Waiting waiting;
    private HoldState hold;
    private Leaving leaving;
    /** What the caller is told once the claim has gone, or has not. */
    private Function<Leaving.Outcome, Action> sequel;

    /** The renewal that a caller waits for. */
    private Renewal renewal;
    private Parting parting;
    private Function<Claim, Problem> calledOff;

    /** It files a claim if {@code adopted} is null. Otherwise it renews that, and reports a grant once that counts. */
    Contender(Terms terms, Claim adopted, long now) {
        this.terms = terms;
        stage = adopted == null ? Stage.FILING : Stage.ADOPTING;
        if (adopted == null) {
            filing = new Filing(terms, now);
        } else {
            tracker = new Tracker(terms, adopted, NONE, now);
            renewal = new Renewal(tracker, null, now);
        }
    }

    /** While it is, keep back what the watch shows: it cannot tell yet which claim is its own. */
    boolean isFiling() {
        return stage == Stage.FILING;
    }

    /** Whether it will never ask for anything again. */
    boolean isDone() {
        return stage == Stage.DONE;
    }

    /** Whether its hold is lost, and nothing can happen before the caller's last word. */
    boolean isDormant() {
        return stage == Stage.HOLDING && !hold.needsTracking(tracker);
    }

    /** The newest version of its claim while news of that can matter, and otherwise null. */
    Claim claim() {
        return stage == Stage.WAITING || stage == Stage.HOLDING && !isDormant() ? tracker.claim() : null;
    }

    /** Null before the grant. Only a poll changes it. */
    HoldState hold() {
        return hold;
    }

    /** Takes the caller's last word. Only the first one counts. */
    void part(Parting lastWord) {
        if (parting == null) parting = lastWord;
    }

    /** Tells the work to stop, and renews no more. The claim stays until the last word, or its TTL's end. */
    void callOff(Function<Claim, Problem> why) {
        calledOff = why;
    }

    void extendTtl(Span ttl, long now) {
        if (stage == Stage.HOLDING) renewal = new Renewal(tracker, ttl, now);
    }

    /** Takes a version of a claim of its name that a watch showed. {@code isDeleted} if that was its last. */
    void observe(Claim claim, boolean isDeleted) {
        if (stage == Stage.LEAVING) leaving.observe(claim);
        if (isTracking()) tracker.observe(claim, isDeleted);
    }

    /** The watch may be missing something, so the claim is read. */
    void distrustWatch() {
        if (isTracking()) tracker.readNow();
    }

    /** The watch that should show the grant was refused. */
    void noteWatchDenial(Problem denial) {
        if (stage == Stage.WAITING) waiting.obstacle = denial;
    }

    void noteSlack(long measured) {
        slack = measured;
    }

    /** Takes the reply to a call that was sent at {@code sent}. */
    void answer(Call call, long sent, Reply reply, long now) {
        if (call instanceof Call.Heartbeat) {
            if (stage == Stage.WAITING) waiting.takeHeartbeat(reply);
        } else if (stage == Stage.FILING && reply instanceof Reply.Found found) {
            tracker = new Tracker(terms, found.claim(), call instanceof Call.Create ? sent : NONE, now);
            waiting = new Waiting(tracker, now);
            stage = Stage.WAITING;
        } else if (stage == Stage.FILING) {
            failure = filing.takeFailure(reply, now);
            if (failure != null) stage = Stage.FAILING;
        } else if (stage == Stage.LEAVING) {
            leaving.takeReply(call, reply, now);
        } else if (isTracking()) {
            tracker.takeReply(call, sent, reply, now);
        }
    }

    /** Takes every step that is due, and gives what to do now. */
    List<Action> poll(long now) {
        List<Action> actions = new ArrayList<>();
        for (Stage before = null; stage != before;) {
            before = stage;
            stage = switch (stage) {
                case FILING -> filing.poll(parting != null, now, actions) ? Stage.FILING : Stage.DONE;
                case FAILING -> end(new Action.Failed(failure), actions);
                case WAITING -> parting == null ? awaitGrant(now, actions) : obey(now, actions);
                case ADOPTING -> parting == null ? adopt(now, actions) : end(new Action.Parted(null), actions);
                case HOLDING -> keepHold(now, actions);
                case LEAVING -> leaving.poll(slack, now, actions, this::report) ? Stage.LEAVING : Stage.DONE;
                case DONE -> Stage.DONE;
            };
        }
        return actions;
    }

    /** When to poll again if nothing else happens. {@code now} is the time of the last poll. */
    long nextWake(long now) {
        return switch (stage) {
            case FILING -> Time.nextTimer(now, filing.nextWake());
            case WAITING -> Time.nextTimer(now, tracker.nextCallAt(), waiting.nextWake(slack, now));
            case ADOPTING, HOLDING -> Time.nextTimer(now, isDormant() ? NEVER : tracker.nextCallAt(),
                    renewal == null ? NEVER : renewal.nextWake(slack, now), hold == null ? NEVER : hold.deadline());
            case LEAVING -> Time.nextTimer(now, leaving.nextWake(slack));
            case FAILING, DONE -> NEVER;
        };
    }

    private boolean isTracking() {
        return stage == Stage.WAITING || stage == Stage.ADOPTING || stage == Stage.HOLDING;
    }

    private Stage awaitGrant(long now, List<Action> actions) {
        Action verdict = waiting.poll(slack, now, actions);
        if (verdict == null) return Stage.WAITING;
        if (verdict instanceof Action.Granted) return grant(actions);
        long patience = PATIENCE;
        if (!(verdict instanceof Action.Failed failed)) {
            sequel = it -> it.failure() == null ? verdict : new Action.Failed(it.failure());
        } else if (waiting.mayStrandHold()) {
            var warning = new Action.Failed(Problem.stranded(tracker.claim(), failed.problem()));
            sequel = it -> it.failure() == null ? verdict : warning;
        } else {
            sequel = it -> verdict;
            patience = failed.problem().kind() == Problem.Kind.UNAVAILABLE ? Waiting.LAST_TRY : 2 * Waiting.LAST_TRY;
        }
        return leave(new Parting(Parting.Kind.WITHDRAW, null, patience), now, actions);
    }

    private Stage adopt(long now, List<Action> actions) {
        Action.Extended answer = renewal.poll(slack, now);
        if (answer == null) {
            tracker.poll(now, actions);
            return Stage.ADOPTING;
        }
        renewal = null;
        return answer.problem() == null ? grant(actions) : end(new Action.Failed(answer.problem()), actions);
    }

    private Stage grant(List<Action> actions) {
        hold = HoldState.of(tracker);
        actions.add(new Action.Granted(tracker.claim()));
        return Stage.HOLDING;
    }

    private Stage keepHold(long now, List<Action> actions) {
        hold = hold.updated(tracker, now);
        if (calledOff != null) hold = hold.ended(calledOff.apply(tracker.claim()));
        if (parting != null) return obey(now, actions);
        if (renewal != null) {
            Action answer = hold.lost() != null ? new Action.Extended(hold.lost()) : renewal.poll(slack, now);
            if (answer != null) {
                actions.add(answer);
                renewal = null;
            }
        }
        if (hold.needsTracking(tracker)) tracker.poll(now, actions);
        return Stage.HOLDING;
    }

    private Stage obey(long now, List<Action> actions) {
        if (hold != null) hold = hold.ended(Problem.deleted(tracker.claim()));
        if (parting.kind() == Parting.Kind.DETACH) return end(new Action.Parted(null), actions);
        sequel = it -> parting.kind() != Parting.Kind.DONE ? new Action.Parted(it.problem())
                : new Action.Reported(it.problem() == null ? leaving.receipt() : null, it.problem());
        if (parting.kind() != Parting.Kind.RELEASE_UNLESS_CUT_SHORT) return leave(parting, now, actions);
        return leave(hold != null && hold.isUnclean()
                ? new Parting(Parting.Kind.ABANDON, hold.lost().message(), parting.patience())
                : new Parting(Parting.Kind.RELEASE, null, parting.patience()), now, actions);
    }

    private Stage leave(Parting goal, long now, List<Action> actions) {
        actions.add(new Action.HangUp());
        leaving = new Leaving(terms, goal, tracker.claim(), now);
        return Stage.LEAVING;
    }

    private Action report(Leaving.Outcome outcome) {
        boolean hasLeft = parting != null && parting.kind() == Parting.Kind.WITHDRAW;
        return hasLeft ? new Action.Parted(outcome.failure()) : sequel.apply(outcome);
    }

    private static Stage end(Action last, List<Action> actions) {
        actions.add(last);
        return Stage.DONE;
    }
}
