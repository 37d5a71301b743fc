package contender

import (
	"cmp"
	"fmt"
	"time"

	"dlock.dev/client/internal/api"
)

const (
	// The operator enforces waitTimeout. The client steps in timeoutGrace later.
	timeoutGrace = 2 * time.Second
	// lastTry is the time for a last read or a clean-up, once the caller is due its answer.
	lastTry = time.Second
	// A waiter with no time-out sits out an outage as long as its TTL, within these bounds.
	shortestOutage = time.Minute
	longestOutage  = 10 * time.Minute
)

// waiting decides when the work may begin, when to file again, and when to give up.
type waiting struct {
	terms       *Terms
	tracker     *tracker
	firstAnswer firstAnswer
	// answerDueSince is when the claim was filed or granted, or calls last failed.
	answerDueSince Moment
	// grantedAt is when the claim was first seen Held with too little time left to begin.
	grantedAt       Moment
	acknowledgement acknowledgement
	// watchDenial is why the watch that would show the grant was refused.
	watchDenial *Error
}

// acknowledgement only moves forward.
type acknowledgement int

const (
	notAskedFor acknowledgement = iota
	askedFor
	// From mayHaveLanded on, only a delete frees the lock.
	mayHaveLanded
)

// verdict is how the wait ended. The zero value is that it goes on.
type verdict struct {
	isGranted bool
	fileAgain bool
	failure   *Error
}

type waitTimers struct {
	// outage is when calls have failed for too long.
	outage Moment
	// overdue is when the operator should have answered. A read confirms that it has not.
	overdue Moment
	// lastTry is when the caller's time-out has passed, and that read has not got through either.
	lastTry Moment
}

func newWaiting(terms *Terms, tracker *tracker, now Moment) *waiting {
	first := firstAnswer{filed: now, lastSign: notYet}
	return &waiting{terms: terms, tracker: tracker, firstAnswer: first, answerDueSince: now, grantedAt: notYet}
}

func (w *waiting) doubtsOperatorFrom() Moment {
	if w.tracker.claim.Status.Phase != api.Unseen {
		return never
	}
	return w.firstAnswer.absentAt(w.answerDueSince) - search
}

func (w *waiting) nextWake(now Moment) Moment {
	timers := w.timers(now)
	return nextTimer(now, timers.outage, timers.overdue, timers.lastTry)
}

func (w *waiting) poll(now Moment) verdict {
	w.followAcknowledgement()
	judged, spec := w.judgeClaim(now), &w.terms.Spec
	wouldPassNewer := spec.Supersede != "" && spec.Reenters == api.ObjectRef{}
	switch {
	case judged.fileAgain && wouldPassNewer:
		return verdict{failure: placeLost(w.tracker.claim)}
	case judged == verdict{}:
		return verdict{failure: w.judgeTime(now)}
	}
	return judged
}

// mayStrandHold reports whether a failure now could leave a hold that does not free itself.
func (w *waiting) mayStrandHold() bool {
	return w.acknowledgement == mayHaveLanded && w.tracker.loss() == nil
}

func (w *waiting) followAcknowledgement() {
	claim := w.tracker.claim
	if w.acknowledgement == notAskedFor && claim.IsAskedToAcknowledge() {
		w.acknowledgement = askedFor
	}
	if w.acknowledgement == askedFor && (w.tracker.setback().Kind == Unanswered || !claim.IsUnacknowledged()) {
		w.acknowledgement = mayHaveLanded
	}
}

func (w *waiting) judgeClaim(now Moment) verdict {
	claim, loss := w.tracker.claim, w.tracker.loss()
	phase := claim.Status.Phase
	isUngranted := phase == api.Unseen || phase == api.Waiting
	switch {
	case phase == api.Refused && claim.Reason() == "NotAcknowledged":
		failure := w.lapseForGood(now)
		return verdict{fileAgain: failure == nil, failure: failure}
	case phase == api.Refused:
		return verdict{failure: refusalOf(claim)}
	case claim.Spec.Abandon != "":
		// A person ended it on purpose.
		return verdict{failure: loss}
	case phase == api.Expired && claim.Status.Token != nil && claim.Spec.Recovery == api.ManualRecovery:
		// It was granted unseen, and now blocks the lock: another claim would only wait behind it.
		return verdict{failure: loss}
	case phase == api.Expired:
		return verdict{fileAgain: true}
	case isUngranted && (w.tracker.isGone || claim.IsDeleting()):
		return verdict{failure: busy(claim, Gone, "someone deleted its claim "+claim.Meta.Name)}
	case isUngranted:
		return verdict{failure: w.watchDenial}
	case loss != nil:
		return verdict{failure: loss}
	}
	return verdict{isGranted: w.mayBegin(now)}
}

// mayBegin reports whether a Held claim has enough of its time left. If not, it is renewed first.
func (w *waiting) mayBegin(now Moment) bool {
	window := &w.tracker.window
	isFresh := now-window.start <= w.tracker.claim.TTL().Length/2 || (w.grantedAt != notYet && window.start >= w.grantedAt)
	if isFresh && window.mayAct(now) {
		return true
	}
	if w.grantedAt == notYet {
		w.grantedAt, w.answerDueSince = now, now
	}
	w.tracker.renewSince(w.grantedAt)
	return false
}

// judgeTime gives up if the cluster, the operator or the lock has taken too long.
func (w *waiting) judgeTime(now Moment) *Error {
	if w.tracker.outage != nil {
		w.answerDueSince = now
	}
	timers := w.timers(now)
	if timers.overdue <= now {
		if w.tracker.isCurrentAsOf(timers.overdue) {
			return w.explainSilence(now)
		}
		w.tracker.wantsRead = true
	}
	if min(timers.outage, timers.lastTry) > now {
		return nil
	}
	return cmp.Or(w.tracker.setback().Error, NoAnswer(w.terms.Server))
}

func (w *waiting) timers(now Moment) waitTimers {
	timers := waitTimers{never, never, never}
	claim, terms := w.tracker.claim, w.terms
	if outage := w.tracker.outage; outage != nil {
		timers.outage = after(outage.since, w.bearableOutage(outage.last.Kind))
	}
	// An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
	if claim.AwaitsAcknowledgement() {
		return timers
	}
	limit := terms.Spec.WaitTimeout.Or(never)
	allowed := after(limit, timeoutGrace)
	// A try-lock, and a claim that no operator has seen, get the time that a change of leader takes.
	if claim.Status.Phase != api.Waiting || limit == 0 {
		allowed = max(allowed, Patience)
	}
	timeout := after(terms.Began+terms.Slack, allowed)
	switch claim.Status.Phase {
	case api.Unseen:
		timers.overdue = w.firstAnswer.overdue(terms, w.answerDueSince)
	case api.Waiting:
		timers.overdue = timeout
	default:
		timers.overdue = w.answerDueSince + Patience + terms.Slack
	}
	if timers.overdue <= now {
		timers.lastTry = after(max(timeout, timers.overdue), lastTry+terms.Slack)
	} else if w.tracker.outage != nil {
		timers.lastTry = after(timeout, lastTry+terms.Slack)
	}
	return timers
}

func (w *waiting) bearableOutage(kind FailureKind) time.Duration {
	isAcknowledging := w.tracker.claim.AwaitsAcknowledgement()
	switch {
	case w.acknowledgement == mayHaveLanded:
		return shortestOutage
	case kind == Denied || (kind == Rejected && isAcknowledging):
		return Patience
	case isAcknowledging:
		return shortestOutage
	case w.terms.Spec.WaitTimeout.IsSet() && kind != Rejected:
		return never
	}
	return clamp(w.tracker.claim.TTL().Length, shortestOutage, longestOutage)
}

// explainSilence says why a claim that the API server has just shown is still not usable.
func (w *waiting) explainSilence(now Moment) *Error {
	switch claim := w.tracker.claim; {
	case claim.Status.Phase == api.Unseen:
		return w.firstAnswer.explain(w.terms, claim, now)
	case claim.Status.Phase == api.Waiting:
		return busy(claim, "TimedOut", "the wait timed out. "+claim.Message())
	case claim.Spec.Done:
		return Errorf(Unavailable, "the claim %s has reported its work as done, and no operator has recorded that "+
			"yet: check the operator", claim.Meta.Name)
	default:
		return Errorf(Unavailable, "the lock %s was granted, but no renewal was confirmed in time: check the "+
			"operator and the lock's backend", claim.Spec.Lock)
	}
}

// lapseForGood says why another claim would fare no better than the one whose grant was taken back, or come too late.
func (w *waiting) lapseForGood(now Moment) *Error {
	setback := w.tracker.setback()
	isRefused := setback.Kind == Denied || setback.Kind == Rejected
	isLate := now >= after(w.terms.Began, w.terms.Spec.WaitTimeout.Or(never))
	if !w.terms.IsRefiled || !(isRefused || isLate) {
		return nil
	}
	return cmp.Or(setback.Error, Errorf(Unavailable,
		"the lock %s was granted, but not acknowledged in time: check the link, or raise the TTL", w.terms.Spec.Lock))
}

func placeLost(claim *api.Claim) *Error {
	return Loss(claim, claim.Reason(), fmt.Sprintf("its claim %s has ended (%s) before the work began. A new one "+
		"would pass newer claims of its group, so none is filed: run this again only if it is still the newest",
		claim.Meta.Name, claim.Reason()))
}

// stranded is for a caller whose request failed, and whose acknowledged claim may still stand.
func stranded(claim *api.Claim, cause *Error) *Error {
	return Errorf(Unavailable, "%s. The lock %s was granted just before, and may stay taken: once the cluster "+
		"answers, run `dlock release -n %s --if-exists %s`",
		cause.Message, claim.Spec.Lock, claim.Meta.Namespace, claim.Meta.Name)
}
