package contender

import (
	"cmp"
	"time"

	"dlock.dev/client/internal/api"
)

// reporting sets done, and learns whether the key was recorded. It never deletes the claim: an operator that is down
// would miss what it said.
type reporting struct {
	terms *Terms
	// claim is the newest version seen.
	claim  *api.Claim
	isGone bool
	step   reportStep
	retry  Retry
	// cause is why the last write failed.
	cause   *Error
	readAt  Moment
	backoff Backoff
	// answerBy is when the caller is answered in any case, and never once it has been.
	answerBy Moment
}

type reportStep int

const (
	reportWriting reportStep = iota
	// After reportRejected the claim is read once, since it may tell why.
	reportRejected
	// After reportStored the claim is read again and again, since the watch may be stalled.
	reportStored
	reportFailed
)

func newReporting(terms *Terms, t *tracker, patience time.Duration, now Moment) *reporting {
	r := &reporting{terms: terms, claim: t.claim, isGone: t.isGone, readAt: never, answerBy: now + patience}
	// A lost report makes the work run again, so the attempts go on once the caller has its answer.
	r.retry = retryThroughDenials(now, max(patience, persistence), terms.Jitter)
	r.backoff.Jitter = terms.Jitter
	r.noteIfStored(now)
	return r
}

func (r *reporting) observe(claim *api.Claim, isDeleted bool) {
	if claim.Meta.UID != r.claim.Meta.UID {
		return
	}
	r.isGone = r.isGone || isDeleted
	// An end counts at any version, since versions fall when etcd is restored.
	if claim.Meta.Version > r.claim.Meta.Version || (claim.IsFinal() && !r.claim.IsFinal()) {
		r.claim = claim
	}
}

func (r *reporting) takeReply(reply Reply, now Moment) {
	failure := reply.Failure
	if reply.shows(r.claim) {
		r.observe(reply.Claim, false)
	} else if failure == nil {
		r.isGone = true
	}
	switch {
	case r.step == reportStored:
		r.readAt = now + r.backoff.Next(longestReadPause)
		if failure != nil {
			r.readAt += failure.RetryAfter
		}
	case r.step != reportWriting:
		r.step = reportFailed
	case failure == nil:
		// What the reply showed of the claim takes the place of this, unless etcd has gone back in time.
		r.step, r.cause = reportFailed, Errorf(Unavailable, "the claim does not show the report")
	case failure.Kind == Rejected:
		r.step, r.cause, r.readAt = reportRejected, failure.Error, now
	case r.retry.AfterFailure(failure, now):
		r.cause = failure.Error
	default:
		r.step, r.cause = reportFailed, failure.Error
	}
	r.noteIfStored(now)
}

// poll gives the call or the caller's answer that is due, and reports whether the reporting goes on.
func (r *reporting) poll(now Moment) (actions []Action, goesOn bool) {
	r.noteIfStored(now)
	answer := r.verdict()
	switch {
	case answer != nil:
	case r.step != reportFailed && now < after(r.answerBy, r.terms.Slack):
		goesOn = true
	case r.step == reportStored:
		answer = &Reported{}
	default:
		answer, goesOn = &Reported{Error: cmp.Or(r.cause, NoAnswer(r.terms.Server))}, r.step == reportWriting
	}
	if answer != nil && r.answerBy != never {
		actions, r.answerBy = []Action{*answer}, never
	}
	if goesOn && (r.answerBy != never || r.step == reportWriting) {
		return append(actions, r.nextCall(now)...), true
	}
	return append(actions, HangUp{}), false
}

func (r *reporting) nextWake(now Moment) Moment {
	callAt := r.readAt
	if r.step == reportWriting {
		callAt = r.retry.NextAt
	}
	return nextTimer(now, callAt, after(r.answerBy, r.terms.Slack))
}

func (r *reporting) nextCall(now Moment) []Action {
	if r.step == reportWriting {
		if timeout, isDue := r.retry.Begin(now); isDue {
			return []Action{Send{Call: Call{Verb: SetDone, Claim: r.claim}, Timeout: timeout}}
		}
	} else if r.readAt <= now {
		r.readAt = never
		return []Action{Send{Call: Call{Verb: Read}, Timeout: Attempt}}
	}
	return nil
}

func (r *reporting) noteIfStored(now Moment) {
	if r.claim.HasKeyToRecord() && r.step != reportStored {
		r.step, r.readAt = reportStored, now+longestReadPause
		if r.answerBy != never {
			r.answerBy = now + Patience
		}
	}
}

// verdict is what the claim itself settles, if anything.
func (r *reporting) verdict() *Reported {
	switch claim := r.claim; {
	case claim.IsRecorded():
		return &Reported{IsRecorded: true}
	case claim.Spec.Once == "":
		return &Reported{Error: NoKey(claim, "release it instead")}
	case r.isGone && !claim.IsFinal():
		return &Reported{Error: deleted(claim)}
	case claim.HasKeyToRecord():
		return nil
	case hasEnded(claim):
		return &Reported{Error: LossOf(claim)}
	case claim.IsQueued():
		return &Reported{Error: stillWaiting(claim)}
	}
	return nil
}
