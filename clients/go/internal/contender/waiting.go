package contender

import (
	"cmp"
	"time"

	"dlock.dev/client/internal/api"
)

const (
	// lastTry is the time for the operator to enforce waitTimeout, then for a last read, then for a clean-up.
	lastTry = time.Second
	// longestOutage is how long a waiter with no time-out sits out calls that fail.
	longestOutage = 10 * time.Minute
	findOperator  = "check that one runs, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`"
)

// waiting decides when the work may begin, when to file again, and when to give up.
type waiting struct {
	*Contender
	filed Moment
	// since is when the claim was filed or granted, calls last failed, or the heartbeat was last asked for.
	since Moment
	// heartbeat is the newest, or else the claim's creation. Both are on the API server's clock.
	heartbeat time.Time
	// silence is why the claim has no phase although an operator may run, and obstacle why waiting is of no use.
	silence, obstacle *Error
	// grantedAt is when the claim was first seen Held with too little time left to begin.
	grantedAt             Moment
	wasAskedToAcknowledge bool
	// mayBeAcknowledged is true once that has landed or went unanswered. From then on, only a delete frees the lock.
	mayBeAcknowledged bool
}

func newWaiting(c *Contender, now Moment) *waiting {
	return &waiting{Contender: c, filed: now, since: now, heartbeat: c.tracker.claim.Meta.CreatedAt, grantedAt: notYet}
}

// takeHeartbeat takes one that cannot be read for no sign that no operator runs.
func (w *waiting) takeHeartbeat(reply Reply) {
	switch namespace := w.tracker.claim.Meta.Namespace; {
	case w.tracker.claim.Status.Phase != api.Unseen:
	case reply.Failure != nil:
		w.silence = Errorf(Unavailable, "no operator has answered in namespace %s, and its heartbeat cannot be read (%s): %s",
			namespace, reply.Failure.Error.Message, findOperator)
	case reply.Heartbeat.After(w.heartbeat):
		w.heartbeat, w.silence = reply.Heartbeat, Errorf(Unavailable, "the operator is slow or busy in namespace %s, and "+
			"has not answered yet: see its log, and its metric dlock_queued_requests", namespace)
		w.silence.IsOperatorBusy = true
	default:
		w.obstacle = Errorf(Unavailable, "no dlock operator serves namespace %s: %s", namespace, findOperator)
	}
}

func (w *waiting) advance(now Moment) Moment {
	if w.parting.Word != "" {
		return w.obey(now)
	}
	t, claim := w.tracker, w.tracker.claim
	w.wasAskedToAcknowledge = w.wasAskedToAcknowledge || claim.IsAskedToAcknowledge()
	if w.wasAskedToAcknowledge && (t.setback.Kind == Unanswered || !claim.IsUnacknowledged()) {
		w.mayBeAcknowledged = true
	}
	switch loss, phase := t.loss(), claim.Status.Phase; {
	case phase == api.Refused && claim.Reason() == "NotAcknowledged":
		return w.fileAgain(w.lapseForGood(now), now)
	case phase == api.Refused:
		return w.fail(refusalOf(claim), now)
	case claim.Spec.Abandon != "":
		// A person ended it on purpose.
		return w.fail(loss, now)
	case phase == api.Expired && (claim.Status.Token == nil || claim.Spec.Recovery != api.ManualRecovery):
		// One that was granted unseen and needs a person blocks the lock: another claim would only wait behind it.
		return w.fileAgain(nil, now)
	case (phase == api.Unseen || phase == api.Waiting) && (t.isGone || claim.IsDeleting()):
		return w.fail(busy(claim, Gone, "someone deleted its claim "+claim.Meta.Name), now)
	case claim.IsQueued() && w.obstacle != nil:
		return w.fail(w.obstacle, now)
	case claim.IsQueued():
	case loss != nil:
		return w.fail(loss, now)
	case w.mayBegin(now):
		return w.grant()
	}
	return w.goOn(now)
}

// mayBegin reports whether a Held claim has enough of its time left. If not, it is renewed first.
func (w *waiting) mayBegin(now Moment) bool {
	window := &w.tracker.window
	isFresh := now-window.start <= w.tracker.claim.TTL().Length/2 || (w.grantedAt != notYet && window.start >= w.grantedAt)
	if isFresh && now < window.deadline() {
		return true
	}
	if w.grantedAt == notYet {
		w.grantedAt, w.since = now, now
	}
	w.tracker.renewSince(w.grantedAt)
	return false
}

// goOn reads the claim once it is due, and gives up a moment later. While it has no phase, it asks for the heartbeat.
func (w *waiting) goOn(now Moment) Moment {
	t, lookAt := w.tracker, never
	if t.setback.Error != nil {
		w.since = now
	}
	due := w.due()
	isCurrent, giveUpAt := t.lastContact >= due, after(due, lastTry+w.Slack)
	if now >= giveUpAt {
		return w.fail(cmp.Or(t.setback.Error, w.explain(isCurrent), NoAnswer(w.Server)), now)
	}
	t.wantsRead = t.wantsRead || (now >= due && !isCurrent)
	if t.claim.Status.Phase == api.Unseen {
		if now >= w.since+Patience+w.Slack {
			// The claim is read too, since the watch may have stalled.
			w.since, t.wantsRead = now, true
			w.do(Action{Deed: Send, Call: Call{Verb: Heartbeat, Timeout: Attempt}})
		}
		lookAt = w.since + Patience + w.Slack
	}
	return nextTimer(now, w.track(now), lookAt, due, giveUpAt)
}

// due is the end of the caller's time, or of the limit for an outage if it set none.
func (w *waiting) due() Moment {
	t, phase, limit := w.tracker, w.tracker.claim.Status.Phase, w.Spec.WaitTimeout.Or(never)
	isCutOff, least := t.setback.Error != nil, Patience
	if phase == api.Waiting && limit != 0 {
		least = 0
	} else if phase == api.Unseen && !isCutOff {
		least = api.WaiterTTL
	}
	switch awaitsAcknowledgement := t.claim.AwaitsAcknowledgement(); {
	case t.setback.Kind == Denied && !w.mayBeAcknowledged:
		return t.outageSince + Patience
	case awaitsAcknowledgement && isCutOff:
		// An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
		return t.outageSince + persistence
	case awaitsAcknowledgement:
		return never
	case !isCutOff && phase != api.Unseen && phase != api.Waiting:
		return w.since + Patience + w.Slack
	case limit != never:
		return max(w.Began+limit+lastTry, w.filed+least) + w.Slack
	case isCutOff:
		return t.outageSince + longestOutage
	case phase == api.Unseen:
		return w.filed + longestOutage
	}
	return never
}

// explain says why the claim is still not usable, if the API server has just shown it.
func (w *waiting) explain(isCurrent bool) *Error {
	switch claim := w.tracker.claim; {
	case !isCurrent:
		return nil
	case claim.Status.Phase == api.Unseen:
		return w.silence
	case claim.Status.Phase == api.Waiting:
		return busy(claim, "TimedOut", "the wait timed out. "+claim.Message())
	case claim.Spec.Done:
		return Errorf(Unavailable, "the claim %s has reported its work as done, and no operator has recorded that "+
			"yet: check the operator", claim.Meta.Name)
	}
	return Errorf(Unavailable, "the lock %s was granted, but no renewal was confirmed in time: check the "+
		"operator and the lock's backend", w.tracker.claim.Spec.Lock)
}

// lapseForGood says why another claim would fare no better than the one whose grant was taken back, or come too late.
func (w *waiting) lapseForGood(now Moment) *Error {
	setback, isLate := w.tracker.setback, now >= after(w.Began, w.Spec.WaitTimeout.Or(never))
	if !w.IsRefiled || !(setback.Kind == Denied || setback.Kind == Rejected || isLate) {
		return nil
	}
	return cmp.Or(setback.Error, Errorf(Unavailable,
		"the lock %s was granted, but not acknowledged in time: check the link, or raise the TTL", w.Spec.Lock))
}

func (w *waiting) fileAgain(objection *Error, now Moment) Moment {
	switch claim := w.tracker.claim; {
	case objection != nil:
		return w.fail(objection, now)
	case w.Spec.Supersede != "" && w.Spec.Reenters.Name == "":
		return w.fail(Loss(claim, claim.Reason(), "its claim "+claim.Meta.Name+" has ended ("+claim.Reason()+") before "+
			"the work began. A new one would pass newer claims of its group, so none is filed: run this again only if "+
			"it is still the newest"), now)
	}
	return w.leave(Parting{Word: Withdraw, Patience: Patience}, now, func(_, failure *Error) Action {
		if failure != nil {
			return Action{Deed: Failed, Error: failure}
		}
		return Action{Deed: FileAgain}
	})
}

func (w *waiting) fail(cause *Error, now Moment) Moment {
	claim, patience, mayStrandHold := w.tracker.claim, 2*lastTry, w.mayBeAcknowledged && w.tracker.loss() == nil
	if mayStrandHold {
		patience = Patience
	} else if cause.Kind == Unavailable {
		patience = lastTry
	}
	return w.leave(Parting{Word: Withdraw, Patience: patience}, now, func(_, failure *Error) Action {
		if mayStrandHold && failure != nil {
			cause = Errorf(Unavailable, "%s. The lock %s was granted just before, and may stay taken: once the cluster "+
				"answers, run `dlock release -n %s --if-exists %s`", cause.Message, claim.Spec.Lock, claim.Meta.Namespace, claim.Meta.Name)
		}
		return Action{Deed: Failed, Error: cause}
	})
}
