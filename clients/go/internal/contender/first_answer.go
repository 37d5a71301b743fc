package contender

import (
	"time"

	"dlock.dev/client/internal/api"
)

const (
	// search is how long the client looks for signs of an operator before it takes it for absent.
	search = 5 * time.Second
	// trust is the longest that one sign counts, and the least that any caller waits for an operator at work.
	trust = 30 * time.Second
	// longestWait is how long a caller with no time-out waits for an operator at work.
	longestWait = 10 * time.Minute
)

// firstAnswer tells a busy operator from an absent one, while a claim has no phase.
type firstAnswer struct {
	filed Moment
	// lastSign is the last sign since then of an operator at work in the claim's namespace.
	lastSign Moment
}

func (f *firstAnswer) noteOperatorAtWork(at Moment) {
	if at > f.filed {
		f.lastSign = max(f.lastSign, at)
	}
}

// overdue is when to give up. dueSince is when the API server was last out of reach, or else when the claim was filed.
func (f *firstAnswer) overdue(terms *Terms, dueSince Moment) Moment {
	absentAt := f.absentAt(dueSince) + terms.Slack
	if f.lastSign == notYet {
		return absentAt
	}
	return min(absentAt, f.tooBusyAt(terms))
}

// Each sign counts as long as the wait before it, since looking for signs adds to the load.
func (f *firstAnswer) absentAt(dueSince Moment) Moment {
	if f.lastSign == notYet {
		return dueSince + Patience
	}
	return max(dueSince+Patience, f.lastSign+clamp(f.lastSign-f.filed, Patience, trust))
}

func (f *firstAnswer) tooBusyAt(terms *Terms) Moment {
	return max(terms.Began+terms.Spec.WaitTimeout.Or(longestWait), f.filed+trust)
}

func (f *firstAnswer) explain(terms *Terms, claim *api.Claim, now Moment) *Error {
	namespace, waited := claim.Meta.Namespace, int64((now-f.filed)/time.Second)
	if f.lastSign != notYet && now >= f.tooBusyAt(terms) {
		return Errorf(Unavailable, "the dlock operator is at work in namespace %s, but has not answered this claim "+
			"in %d s: wait longer, or see its log and its metric dlock_queued_requests", namespace, waited)
	}
	absence := Errorf(Unavailable, "no dlock operator answered in namespace %s within %d s: check that one runs and "+
		"watches it, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`", namespace, waited)
	absence.NoOperator = true
	return absence
}
