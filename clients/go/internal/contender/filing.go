package contender

import "dlock.dev/client/internal/api"

// filing creates the claim, so that a lost reply neither doubles nor strands it.
type filing struct {
	*Contender
	spec  api.Spec
	retry Retry
	// conflict is what the create met, so that the next call reads the claim of that name.
	conflict *Failure
	// createMayLand is true once a create went unanswered.
	createMayLand bool
}

func newFiling(c *Contender, now Moment) *filing {
	spec := c.Spec
	if c.IsRefiled && spec.WaitTimeout.IsSet() {
		spec.WaitTimeout, _ = api.NewSpan(max(c.Began+spec.WaitTimeout.Length-now, 0))
	}
	patience := max(spec.WaitTimeout.Or(api.WaiterTTL), Patience)
	return &filing{Contender: c, spec: spec, retry: NewRetry(now, patience, c.Jitter)}
}

func (f *filing) advance(now Moment) Moment {
	call := Call{Verb: Create, Spec: &f.spec}
	if f.conflict != nil {
		call = Call{Verb: Read}
	}
	if f.parting.Word != "" && !f.createMayLand && f.retry.NextAt != never {
		// Stopping now leaves nothing behind.
		f.stage = nil
	} else if f.retry.NextAt <= now {
		call.Timeout = f.retry.Begin(now)
		f.do(Action{Deed: Send, Call: call})
	}
	return f.retry.NextAt
}

func (f *filing) takeReply(sent Moment, reply Reply, now Moment) {
	conflict, failure := f.conflict, reply.Failure
	f.conflict = nil
	wasCreate := conflict == nil
	switch {
	case reply.Claim != nil:
		if !wasCreate {
			sent = notYet
		}
		f.tracker = newTracker(reply.Claim, sent, now, f.Jitter)
		f.stage = newWaiting(f.Contender, now)
		return
	case failure == nil && wasCreate:
		failure = &Failure{Kind: Rejected, Error: Errorf(Unavailable, "no claim was made")}
	case failure == nil:
		// That claim has gone again, or the conflict was about something else, such as a quota.
		failure = conflict
	case wasCreate && failure.Kind == Conflict:
		f.conflict, f.retry.NextAt = failure, now
		return
	}
	f.createMayLand = f.createMayLand || (wasCreate && failure.Kind == Unanswered)
	if !f.retry.AfterFailure(failure, now) {
		f.finish(Failed, failure.Error)
	}
}
