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
    private enum Stage { FILING, FAILING, WAITING, ADOPTING, HOLDING, LEAVING, REPORTING, SWEEPING, DONE }

    /** What the caller is told once the claim has gone. */
    private enum Sequel { PARTED, FAILED, FILE_AGAIN, NOTHING }

    final Terms terms;
    private final Filing filing;
    private Stage stage = Stage.FILING;
    /** What a slow link or a slow API server adds to each wait for an answer. */
    private long slack;

    // Each is null until its stage is reached.
    private Tracker tracker;
    private Waiting waiting;
    private HoldState hold;
    private Leaving leaving;
    private Sequel sequel;
    private Reporting reporting;

    /** Why the request failed. */
    private Problem failure;
    /** What to say instead if the claim of the failed request cannot be deleted. */
    private Problem failureIfClaimStays;
    /** The request for a longer TTL that is under way. */
    private Renewal renewal;
    private Parting parting;
    private Function<Claim, Problem> calledOff;
    /** Set if a create may still land. */
    private Sweep sweep;

    Contender(Terms terms, long now) {
        this.terms = terms;
        this.filing = new Filing(terms, now);
    }

    /** One that renews a Held claim, and reports a grant once that counts. */
    Contender(Terms terms, Claim adopted, long now) {
        this(terms, now);
        tracker = new Tracker(terms, adopted, NONE, now);
        renewal = new Renewal(tracker, null, now);
        stage = Stage.ADOPTING;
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
        return isTracking() && !isDormant() ? tracker.claim() : null;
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
        if (sweep != null && !isDeleted) sweep.observe(claim);
        if (stage == Stage.REPORTING) reporting.observe(claim, isDeleted);
        if (isTracking()) tracker.observe(claim, isDeleted);
    }

    /** The watch may be missing something, so the claim is read. */
    void distrustWatch() {
        if (isTracking()) tracker.readNow();
    }

    /** The watch that should show the grant was refused. */
    void noteWatchDenial(Problem denial) {
        if (stage == Stage.WAITING) waiting.noteWatchDenial(denial);
    }

    void noteSlack(long measured) {
        slack = measured;
    }

    /** From when to look for signs of an operator, while none has answered its claim. */
    long doubtsOperatorFrom() {
        return stage == Stage.WAITING ? waiting.doubtsOperatorFrom() : NEVER;
    }

    void noteOperatorAtWork(long at) {
        if (stage == Stage.WAITING) waiting.noteOperatorAtWork(at);
    }

    /** Takes the reply to a call that was sent at {@code sent}. */
    void answer(Call call, long sent, Reply reply, long now) {
        switch (stage) {
            case FILING -> afterFiling(filing.takeReply(sent, reply, now), now);
            case WAITING, ADOPTING, HOLDING -> tracker.takeReply(call, sent, reply, now);
            case LEAVING -> leaving.takeReply(call, reply, now);
            case REPORTING -> reporting.takeReply(reply, now);
            default -> {
                if (stage == Stage.SWEEPING && reply instanceof Reply.Found found) observe(found.claim(), false);
            }
        }
    }

    /** Takes every step that is due, and gives what to do now. */
    List<Action> poll(long now) {
        List<Action> actions = new ArrayList<>();
        Stage before;
        do {
            before = stage;
            stage = switch (stage) {
                case FILING -> file(now, actions);
                case FAILING -> giveUp(actions);
                case WAITING -> awaitGrant(now, actions);
                case ADOPTING -> adopt(now, actions);
                case HOLDING -> keepHold(now, actions);
                case LEAVING -> leave(now, actions);
                case REPORTING -> reporting.poll(slack, now, actions) ? Stage.REPORTING : Stage.SWEEPING;
                case SWEEPING -> sweepUp(now, actions);
                case DONE -> Stage.DONE;
            };
        } while (stage != before);
        return actions;
    }

    /** When to poll again if nothing else happens. {@code now} is the time of the last poll. */
    long nextWake(long now) {
        return switch (stage) {
            case FILING -> Time.nextTimer(now, filing.nextWake());
            case WAITING -> Time.nextTimer(now, tracker.nextCallAt(), waiting.nextWake(slack, now));
            case ADOPTING -> Time.nextTimer(now, tracker.nextCallAt(), renewal.nextWake(slack, now));
            case HOLDING -> Time.nextTimer(now, isDormant() ? NEVER : tracker.nextCallAt(),
                    renewal == null ? NEVER : renewal.nextWake(slack, now), hold.deadline());
            case LEAVING -> Time.nextTimer(now, leaving.nextWake(slack));
            case REPORTING -> reporting.nextWake(slack, now);
            case SWEEPING -> Time.nextTimer(now, sweep.until);
            case FAILING, DONE -> NEVER;
        };
    }

    private boolean isTracking() {
        return stage == Stage.WAITING || stage == Stage.ADOPTING || stage == Stage.HOLDING;
    }

    private void afterFiling(Filing.Filed filed, long now) {
        if (filed == null) return;
        if (filing.createMayLand()) sweep = new Sweep(filed.claim(), now);
        if (filed.claim() == null) {
            failure = filed.problem();
            stage = Stage.FAILING;
        } else {
            tracker = new Tracker(terms, filed.claim(), filed.written(), now);
            waiting = new Waiting(tracker, now);
            stage = Stage.WAITING;
        }
    }

    private Stage file(long now, List<Action> actions) {
        if (parting != null && filing.canBeCalledOff()) return Stage.SWEEPING;
        filing.poll(now, actions);
        return Stage.FILING;
    }

    private Stage giveUp(List<Action> actions) {
        actions.add(new Action.Failed(failure));
        return Stage.SWEEPING;
    }

    private Stage awaitGrant(long now, List<Action> actions) {
        if (parting != null) return obey(now, actions);
        Waiting.Verdict verdict = waiting.poll(slack, now);
        if (verdict == null) {
            tracker.poll(now, actions);
            return Stage.WAITING;
        }
        if (verdict instanceof Waiting.Granted) return grant(actions);
        if (!(verdict instanceof Waiting.Failed failed)) {
            return beginLeaving(withdrawal(PATIENCE), tracker.claim(), Sequel.FILE_AGAIN, now, actions);
        }
        failure = failed.problem();
        failureIfClaimStays = failure;
        long patience = failure.kind() == Problem.Kind.UNAVAILABLE ? Waiting.LAST_TRY : Waiting.TIMEOUT_GRACE;
        if (waiting.mayStrandHold()) {
            failureIfClaimStays = Waiting.stranded(tracker.claim(), failure);
            patience = PATIENCE;
        }
        return beginLeaving(withdrawal(patience), tracker.claim(), Sequel.FAILED, now, actions);
    }

    private Stage adopt(long now, List<Action> actions) {
        if (parting != null) return obey(now, actions);
        Action.Extended answer = renewal.poll(slack, now);
        if (answer == null) {
            tracker.poll(now, actions);
            return Stage.ADOPTING;
        }
        renewal = null;
        failure = answer.problem();
        return failure == null ? grant(actions) : Stage.FAILING;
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
        if (parting.kind() == Parting.Kind.DETACH) {
            actions.addAll(List.of(new Action.HangUp(), new Action.Parted(null)));
            return Stage.SWEEPING;
        }
        if (hold != null) hold = hold.ended(Problem.deleted(tracker.claim()));
        if (parting.kind() == Parting.Kind.DONE) {
            actions.add(new Action.HangUp());
            reporting = new Reporting(tracker, parting.patience(), now);
            return Stage.REPORTING;
        }
        Parting goal = parting;
        if (parting.kind() == Parting.Kind.RELEASE_UNLESS_CUT_SHORT) {
            goal = hold != null && hold.isUnclean()
                    ? new Parting(Parting.Kind.ABANDON, hold.lost().message(), parting.patience())
                    : new Parting(Parting.Kind.RELEASE, null, parting.patience());
        }
        return beginLeaving(goal, tracker.claim(), Sequel.PARTED, now, actions);
    }

    private Stage beginLeaving(Parting goal, Claim claim, Sequel then, long now, List<Action> actions) {
        actions.add(new Action.HangUp());
        leaving = new Leaving(terms, goal, claim, now);
        sequel = then;
        return Stage.LEAVING;
    }

    private Stage leave(long now, List<Action> actions) {
        Leaving.Outcome outcome = leaving.takeOutcome(slack, now);
        if (outcome != null && sequel != Sequel.NOTHING) actions.add(report(outcome));
        if (leaving.isOver()) return Stage.SWEEPING;
        leaving.poll(now, actions);
        return Stage.LEAVING;
    }

    private Action report(Leaving.Outcome outcome) {
        boolean hasGone = outcome.failure() == null;
        if (parting != null && parting.kind() == Parting.Kind.WITHDRAW) return new Action.Parted(outcome.failure());
        return switch (sequel) {
            case FAILED -> new Action.Failed(hasGone ? failure : failureIfClaimStays);
            case FILE_AGAIN -> hasGone ? new Action.FileAgain(terms.refiled()) : new Action.Failed(outcome.failure());
            default -> new Action.Parted(hasGone ? outcome.loss() : outcome.failure());
        };
    }

    private Stage sweepUp(long now, List<Action> actions) {
        if (sweep == null) return Stage.DONE;
        Claim stray = sweep.takeStray();
        if (stray != null) return beginLeaving(withdrawal(PATIENCE), stray, Sequel.NOTHING, now, actions);
        if (now >= sweep.until) return Stage.DONE;
        sweep.poll(actions);
        return Stage.SWEEPING;
    }

    private static Parting withdrawal(long patience) {
        return new Parting(Parting.Kind.WITHDRAW, null, patience);
    }
}
