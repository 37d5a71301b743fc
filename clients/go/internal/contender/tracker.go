package contender

import (
	"time"

	"dlock.dev/client/internal/api"
)

const (
	// Two renewals can fail before the time is up.
	renewalsPerTTL = 3
	// mostCalls is how many of a holder's calls are under way at once.
	mostCalls = 4
)

// tracker keeps one claim renewed, and its state known.
type tracker struct {
	// claim is the newest version seen.
	claim  *api.Claim
	isGone bool
	window window
	// lastWrite is when the last write that was answered was sent. notYet asks for a renewal at once.
	lastWrite Moment
	// lastContact is when the last call that was answered was sent.
	lastContact   Moment
	wantsRead     bool
	lostSwap      lostSwap
	wantsTTL      api.TTL
	callsInFlight int
	lastCall      Moment
	// setback is the last failure if no call has been answered since, and otherwise the zero value.
	setback              Failure
	outageSince, retryAt Moment
	backoff              Backoff
}

// lostSwap is the version on which a swap last lost, and whether a read has followed.
type lostSwap struct {
	version uint64
	wasRead bool
}

// newTracker takes when the write that the claim answers was sent, or notYet if it was only read.
func newTracker(claim *api.Claim, written, now Moment, jitter uint8) *tracker {
	t := &tracker{claim: claim, window: newWindow(), lastWrite: notYet, lastContact: written}
	t.backoff.Jitter = jitter
	if written == notYet {
		t.lastContact = now
	}
	t.learn(claim, written)
	return t
}

func (t *tracker) loss() *Error {
	if loss := LossOf(t.claim); loss != nil || !t.isGone {
		return loss
	}
	return deleted(t.claim)
}

// renewSince renews at once, unless a renewal that was sent since the moment has been answered.
func (t *tracker) renewSince(moment Moment) {
	if t.lastWrite < moment {
		t.lastWrite = notYet
	}
}

// askForTTL has renewals carry this TTL until the claim asks for it. Earlier failures say nothing about that.
func (t *tracker) askForTTL(ttl api.TTL) { t.wantsTTL, t.setback = ttl, Failure{} }

func (t *tracker) nextCallAt() Moment {
	var at Moment
	if !t.wantsRead {
		at = t.renewAt()
	}
	if t.callsInFlight > 0 {
		at = max(at, after(t.lastCall, t.secondTryAfter()))
	}
	if t.setback.Error != nil {
		at = max(at, t.retryAt)
	}
	return at
}

func (t *tracker) beginCall(now Moment) Call {
	t.callsInFlight, t.lastCall = t.callsInFlight+1, now
	call := Call{Verb: Read, Claim: t.claim, Timeout: max(t.interval(), Attempt), CanWait: t.claim.IsQueued()}
	if !t.claim.IsQueued() {
		call.Timeout = t.secondTryAfter() * mostCalls
	}
	switch keepsMark := t.claim.IsQueued() && t.claim.IsUnacknowledged(); {
	case t.renewAt() > now:
	case !keepsMark:
		call.Verb, call.TTL = Renew, t.ttlToSend()
	case !t.isOutdated():
		call.Verb = KeepPlace
	}
	return call
}

func (t *tracker) isOutdated() bool { return t.lostSwap == lostSwap{t.claim.Meta.Version, false} }

func (t *tracker) renewAt() Moment {
	// Renewing a claim that has no phase yet would cost its place in the queue.
	isLive := t.claim.Status.Phase == api.Waiting || t.claim.Status.Phase == api.Held
	switch {
	case !isLive || t.isGone || t.claim.Spec.Done:
		return never
	case t.lastWrite == notYet || t.ttlToSend().IsSet() || t.claim.AwaitsAcknowledgement():
		return 0
	}
	return after(t.lastWrite, t.interval())
}

func (t *tracker) ttlToSend() api.TTL {
	if t.wantsTTL.Outlasts(t.claim.TTL()) && t.wantsTTL.Outlasts(t.claim.Spec.TTL) {
		return t.wantsTTL
	}
	return api.TTL{}
}

// interval is the time between renewals.
func (t *tracker) interval() time.Duration {
	switch ttl := t.claim.TTL().Length; {
	case t.claim.IsQueued():
		return min(ttl, api.WaiterTTL) / renewalsPerTTL
	case ttl == never:
		return never
	default:
		return ttl / renewalsPerTTL
	}
}

// A holder cannot tell a dead connection from a slow server, so it tries again and keeps listening too.
// Waiters have less to lose, and may be many.
func (t *tracker) secondTryAfter() time.Duration {
	if t.claim.IsQueued() {
		return never
	}
	return min(t.interval()/2, Attempt)
}

func (t *tracker) takeReply(call Call, sent Moment, reply Reply, now Moment) {
	t.callsInFlight--
	switch {
	case reply.Failure != nil:
		t.takeFailure(call, sent, reply.Failure, now)
		return
	case reply.shows(t.claim):
		// A lost swap is followed by a live read, whose version is lower if etcd was restored.
		if t.isOutdated() {
			t.lostSwap.wasRead, t.claim = true, reply.Claim
		}
		if call.Verb == Renew || call.Verb == KeepPlace {
			t.learn(reply.Claim, sent)
		} else {
			t.learn(reply.Claim, notYet)
		}
	default:
		t.forget()
	}
	t.setback, t.wantsRead, t.lastContact = Failure{}, false, max(t.lastContact, sent)
	t.backoff.Reset()
}

// A restarting API server denies requests for a while, so no failure is the end.
func (t *tracker) takeFailure(call Call, sent Moment, failure *Failure, now Moment) {
	if sent < t.lastContact {
		return
	}
	if failure.Kind == Conflict && call.Verb == KeepPlace && t.lostSwap != (lostSwap{call.Claim.Meta.Version, true}) {
		t.lostSwap = lostSwap{call.Claim.Meta.Version, false}
		return
	}
	interval := t.interval()
	if interval == never {
		interval = api.WaiterTTL
	}
	// A pause longer than the interval would cost the lock, or the place in its queue.
	pause := max(t.backoff.Next(min(interval/4, Attempt)), min(failure.RetryAfter, interval))
	if t.setback.Error == nil {
		t.outageSince = sent
	}
	t.setback, t.retryAt = *failure, now+pause
}

func (t *tracker) learn(claim *api.Claim, written Moment) {
	if written == notYet {
		t.window.saw(claim)
	} else {
		t.window.answered(written, claim)
		t.lastWrite = max(t.lastWrite, written)
	}
	// An end counts at any version, since versions fall when etcd is restored.
	if claim.Meta.Version > t.claim.Meta.Version || (hasEnded(claim) && !hasEnded(t.claim)) {
		t.claim = claim
	}
}

func (t *tracker) forget() {
	t.isGone = true
	t.window.close()
}
