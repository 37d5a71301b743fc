package contender

import (
	"cmp"

	"dlock.dev/client/internal/api"
)

// renewal is one that the caller waits to see counted: with a longer TTL, or as the stage of adopting a claim.
type renewal struct {
	*Contender
	askedAt Moment
	ttl     api.TTL
	// refusal is why it was not begun.
	refusal *Error
	// readAt is the timer of the next read, in case the watch is stalled.
	readAt Moment
}

func newRenewal(c *Contender, ttl api.TTL, now Moment) *renewal {
	r, claim := &renewal{Contender: c, askedAt: now, ttl: ttl, readAt: never, refusal: c.tracker.loss()}, c.tracker.claim
	switch {
	case r.refusal != nil:
	case claim.IsQueued():
		r.refusal = stillWaiting(claim)
	case ttl.IsSet() && claim.TTL().Outlasts(ttl):
		r.refusal = Errorf(Invalid, "the TTL of %s is %s, and cannot be shortened to %s: name a longer one, or none",
			claim.Meta.Name, claim.TTL().Text, ttl.Text)
	default:
		c.tracker.askForTTL(ttl)
	}
	return r
}

func (r *renewal) advance(now Moment) Moment {
	if r.parting.Word != "" {
		return r.finish(Parted, nil)
	}
	switch wake, err := r.poll(r.tracker.loss(), now); {
	case wake != never:
		return nextTimer(now, r.track(now), wake)
	case err != nil:
		return r.finish(Failed, err)
	}
	return r.grant()
}

// poll says when to come again, or gives never and the outcome.
func (r *renewal) poll(loss *Error, now Moment) (Moment, *Error) {
	if err := cmp.Or(loss, r.refusal); err != nil {
		return never, err
	}
	t, claim := r.tracker, r.tracker.claim
	// The reply to an earlier renewal may have come meanwhile, and does not count.
	t.renewSince(r.askedAt)
	hasTTL := !r.ttl.Outlasts(claim.TTL()) || (!r.ttl.Outlasts(claim.Spec.TTL) && claim.IsTTLCapped())
	waited, setback := now-r.askedAt, t.setback
	switch {
	case hasTTL && t.window.start >= r.askedAt && now < t.window.deadline():
		t.askForTTL(api.TTL{})
		return never, nil
	case setback.Kind == Rejected || (setback.Kind == Denied && waited >= denialPatience) || waited >= Patience+r.Slack:
		t.askForTTL(api.TTL{})
		what := "renewal"
		if !hasTTL {
			what = "longer TTL"
		}
		return never, cmp.Or(setback.Error, Errorf(Unavailable,
			"the %s of %s was not confirmed in time: check the operator and the lock's backend", what, claim.Meta.Name))
	case r.readAt <= now:
		r.readAt, t.wantsRead = never, true
	case r.readAt == never && t.lastContact >= r.askedAt && t.callsInFlight == 0:
		r.readAt = now + clamp(waited, firstPause, readPause)
	}
	return min(r.readAt, r.askedAt+Patience+r.Slack), nil
}
