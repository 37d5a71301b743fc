package contender

import "dlock.dev/client/internal/api"

// filing creates the claim, so that a lost reply neither doubles nor strands it.
type filing struct {
	spec  api.Spec
	retry Retry
	// conflict is what the create met, so that the next call reads the claim of that name.
	conflict *Failure
	// createMayLand is true once a create went unanswered.
	createMayLand bool
}

// filed is how the filing ended: with a claim or an error.
type filed struct {
	claim *api.Claim
	// written is when the create was sent, or notYet if an earlier attempt made the claim.
	written Moment
	err     *Error
}

func newFiling(terms *Terms, now Moment) *filing {
	spec := terms.Spec
	if terms.IsRefiled && spec.WaitTimeout.IsSet() {
		spec.WaitTimeout, _ = api.NewSpan(max(terms.Began+spec.WaitTimeout.Length-now, 0))
	}
	return &filing{spec: spec, retry: NewRetry(now, max(spec.WaitTimeout.Or(api.WaiterTTL), Patience), terms.Jitter)}
}

// canBeCalledOff reports whether stopping now would leave nothing behind.
func (f *filing) canBeCalledOff() bool { return !f.createMayLand && f.retry.NextAt != never }

func (f *filing) poll(now Moment) []Action {
	timeout, isDue := f.retry.Begin(now)
	switch {
	case !isDue:
		return nil
	case f.conflict != nil:
		return []Action{Send{Call: Call{Verb: Read}, Timeout: timeout}}
	}
	return []Action{Send{Call: Call{Verb: Create, Spec: &f.spec}, Timeout: timeout}}
}

// takeReply gives nil while the filing goes on.
func (f *filing) takeReply(sent Moment, reply Reply, now Moment) *filed {
	conflict, failure := f.conflict, reply.Failure
	f.conflict = nil
	wasCreate := conflict == nil
	switch {
	case reply.Claim != nil && wasCreate:
		return &filed{claim: reply.Claim, written: sent}
	case reply.Claim != nil:
		return &filed{claim: reply.Claim, written: notYet}
	case failure == nil && wasCreate:
		failure = &Failure{Kind: Rejected, Error: Errorf(Unavailable, "no claim was made")}
	case failure == nil:
		// That claim has gone again, or the conflict was about something else, such as a quota.
		failure = conflict
	case wasCreate && failure.Kind == Conflict:
		f.conflict = failure
		f.retry.goOn(now)
		return nil
	}
	f.createMayLand = f.createMayLand || (wasCreate && failure.Kind == Unanswered)
	if f.retry.AfterFailure(failure, now) {
		return nil
	}
	return &filed{err: failure.Error}
}
