package dev.dlock;

import static dev.dlock.Time.NEVER;
import static dev.dlock.Time.NONE;
import static dev.dlock.Time.SECOND;

import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;

/** Drives one contender, on the loop. It outlives its caller, so that giving up leaves no claim behind. */
final class Task {
    private final Session session;
    private final Terms terms;
    /** The claim that it took over, or null if it files one. */
    private final Claim adopted;
    private final String name;
    private final Loop.Timer alarm;
    private final Turns.Turn filingTurn;
    /** What the watch has shown during the filing. */
    private final Queue<Consumer<Watching>> keptBack = new ArrayDeque<>();
    /** Null once it has had its last answer. */
    private Caller caller;
    /** Null until the filing's turn has come. */
    private Contender contender;
    private Watching watching;
    /** A call from before the last hang-up gets no reply. */
    private int hangUps;

    Task(Session session, Terms terms, Claim adopted, Caller caller) {
        this.session = session;
        this.terms = terms;
        this.adopted = adopted;
        this.caller = caller;
        name = adopted != null ? adopted.name : Names.hashed(terms.spec().lock(), UUID.randomUUID().toString());
        alarm = session.loop.timer();
        caller.task = this;
        // The watch opens beside the create, and shows the claim whichever is first.
        session.feed.subscribe(name, this);
        filingTurn = session.turns.take(adopted != null, turn -> begin());
    }

    /** Null once it has had its last answer. */
    Caller caller() {
        return caller;
    }

    void part(Parting parting) {
        if (contender == null) {
            finish();
            return;
        }
        boolean keepsClaim = adopted != null && parting.kind() == Parting.Kind.WITHDRAW;
        contender.part(keepsClaim ? new Parting(Parting.Kind.DETACH, null, parting.patience()) : parting);
        step();
    }

    void extendTtl(Span ttl) {
        contender.extendTtl(ttl, Loop.now());
        step();
    }

    void callOff(Function<Claim, Problem> why) {
        contender.callOff(why);
        step();
    }

    void notice(Consumer<Watching> news) {
        keptBack.add(news);
        if (contender != null && !contender.isFiling()) step();
    }

    private void begin() {
        contender = new Contender(terms, adopted, Loop.now());
        watching = new Watching(session.feed, contender, adopted == null ? NONE : adopted.version);
        step();
    }

    /** After an Error, such as for lack of memory, the contender may await a call that was never made. */
    private void step() {
        try {
            advance();
        } catch (RuntimeException | Error failure) {
            if (caller != null && caller.claim() == null) {
                caller.tellFailure(Problem.unavailable("the dlock client failed (" + failure + "): see its log"));
                if (adopted == null) session.requests.discard(name);
                finish();
            } else {
                alarm.set(Loop.now() + SECOND, this::step);
            }
            throw failure;
        }
    }

    private void advance() {
        if (!contender.isFiling()) {
            filingTurn.end();
            while (!keptBack.isEmpty()) keptBack.remove().accept(watching);
        }
        contender.noteSlack(session.requests.link.slack());
        long checkAt = session.isClosed() ? NEVER : watching.check(Loop.now());
        Caller.Poll poll = caller != null ? caller.poll(contender) : Caller.Poll.of(contender);
        poll.actions().forEach(this::carryOut);
        if (caller != null) caller.tellLoss();
        if (contender.isDone()) {
            finish();
        } else if (contender.isDormant()) {
            // Now only its Hold refers to it, so a lost hold that is never closed is no leak.
            alarm.cancel();
            session.feed.unsubscribe(name);
        } else {
            session.feed.subscribe(name, this);
            alarm.set(Math.min(contender.nextWake(poll.now()), checkAt), this::step);
        }
    }

    private void finish() {
        hangUps++;
        alarm.cancel();
        filingTurn.end();
        session.feed.unsubscribe(name);
        if (caller != null) dismissCaller(null, null);
    }

    private void carryOut(Action action) {
        if (action instanceof Action.Send send) {
            send(send);
        } else if (action instanceof Action.HangUp) {
            hangUps++;
        } else if (action instanceof Action.Granted granted) {
            caller.tellGrant(granted.claim());
        } else if (action instanceof Action.Extended extended) {
            caller.tellExtended(extended.problem());
        } else if (action instanceof Action.Parted parted) {
            dismissCaller(null, parted.problem());
        } else if (action instanceof Action.Reported reported) {
            dismissCaller(reported.receipt(), reported.problem());
        } else if (action instanceof Action.Failed failed) {
            Diagnosis.complete(failed.problem(), terms.spec(), session.requests, caller::tellFailure);
            dismissCaller(null, null);
        } else if (action instanceof Action.FileAgain again) {
            new Task(session, again.terms(), null, caller);
            caller = null;
        }
    }

    private void dismissCaller(Receipt receipt, Problem problem) {
        caller.tellFarewell(new Caller.Farewell(receipt, problem));
        caller = null;
    }

    private void send(Action.Send send) {
        int hangUpsBefore = hangUps;
        if (send.canWait()) {
            session.turns.take(false, turn -> {
                if (hangUps == hangUpsBefore) {
                    perform(send, turn);
                } else {
                    turn.end();
                }
            });
        } else {
            perform(send, null);
        }
    }

    /** A call that is hung up on runs to its end, which keeps its connection for the next. */
    private void perform(Action.Send send, Turns.Turn turn) {
        int hangUpsBefore = hangUps;
        long sent = Loop.now();
        Consumer<Reply> then = reply -> {
            if (turn != null) turn.end();
            if (hangUps != hangUpsBefore) return;
            if (reply instanceof Reply.Failure failure) {
                Loop.LOG.log(Level.DEBUG, () -> "a request about " + name + " failed: " + failure.problem().message());
            }
            contender.answer(send.call(), sent, reply, Loop.now());
            step();
        };
        if (contender.isFiling()) {
            new FilingCall(session.requests, name, send.timeout(), then).perform(send.call());
        } else {
            session.requests.perform(name, send.call(), send.timeout(), then);
        }
    }
}
