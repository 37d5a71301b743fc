package contender

import (
	"cmp"

	"dlock.dev/client/internal/api"
)

// extension is a renewal with a longer TTL that the caller waits to see counted.
type extension struct {
	terms   *Terms
	tracker *tracker
	askedAt Moment
	ttl     api.TTL
	// refusal is why it was not begun.
	refusal *Error
	// readAt is the timer of the next read, in case the watch is stalled.
	readAt  Moment
	backoff Backoff
}

func newExtension(terms *Terms, t *tracker, ttl api.TTL, now Moment) *extension {
	e := &extension{terms: terms, tracker: t, askedAt: now, ttl: ttl, readAt: never}
	e.backoff.Jitter = terms.Jitter
	switch inForce := t.claim.TTL(); {
	case t.loss() != nil:
		e.refusal = t.loss()
	case t.claim.IsQueued():
		e.refusal = stillWaiting(t.claim)
	case ttl.IsSet() && inForce.Outlasts(ttl):
		e.refusal = Errorf(Invalid, "the TTL of %s is %s, and cannot be shortened to %s: name a longer one, or none",
			t.claim.Meta.Name, inForce.Text, ttl.Text)
	default:
		t.askForTTL(ttl)
	}
	return e
}

func (e *extension) nextWake(now Moment) Moment {
	if e == nil {
		return never
	}
	return nextTimer(now, e.readAt, e.askedAt+Patience+e.terms.Slack)
}

// poll gives nil while the extension goes on.
func (e *extension) poll(loss *Error, now Moment) *Extended {
	if err := cmp.Or(loss, e.refusal); err != nil {
		return &Extended{err}
	}
	t := e.tracker
	// The reply to an earlier renewal may have come meanwhile, and does not count.
	t.renewSince(e.askedAt)
	outcome := e.outcome(now)
	switch {
	case outcome != nil:
		t.askForTTL(api.TTL{})
	case e.readAt <= now:
		e.readAt, t.wantsRead = never, true
	case e.readAt == never && t.isCurrentAsOf(e.askedAt) && t.callsInFlight == 0:
		e.readAt = now + e.backoff.Next(longestReadPause)
	}
	return outcome
}

func (e *extension) outcome(now Moment) *Extended {
	t, claim := e.tracker, e.tracker.claim
	hasTTL := !e.ttl.Outlasts(claim.TTL()) || (!e.ttl.Outlasts(claim.Spec.TTL) && claim.IsTTLCapped())
	if hasTTL && t.window.start >= e.askedAt && t.window.mayAct(now) {
		return &Extended{}
	}
	patience := Patience + e.terms.Slack
	switch t.setback().Kind {
	case Rejected:
		patience = 0
	case Denied:
		patience = denialPatience
	}
	if now < e.askedAt+patience {
		return nil
	}
	what := "renewal"
	if !hasTTL {
		what = "longer TTL"
	}
	return &Extended{cmp.Or(t.setback().Error, Errorf(Unavailable,
		"the %s of %s was not confirmed in time: check the operator and the lock's backend", what, claim.Meta.Name))}
}
