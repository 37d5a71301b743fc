package contender

import "dlock.dev/client/internal/api"

// A grant or a renewal explains this many conflicts, which must not delay a hand-off.
const expectedConflicts = 3

// leaving deletes or abandons a claim: that very one, and never deleting one that ended uncleanly or has a key to
// record.
type leaving struct {
	terms *Terms
	// goal has the word Release, Withdraw or Abandon.
	goal  Parting
	claim *api.Claim
	retry Retry
	// needsRead is true after a delete that met another version.
	needsRead           bool
	conflicts           int
	deleteMayHaveLanded bool
	// answerBy is when the caller is answered in any case, and never once it has been.
	answerBy Moment
	outcome  *outcome
	// isPersisting is true once the caller's patience is used up, and the attempts go on without it.
	isPersisting bool
	isOver       bool
}

// outcome has the loss that the claim showed, if its hold had ended before, or why the goal was not reached.
type outcome struct{ loss, failure *Error }

func newLeaving(terms *Terms, goal Parting, claim *api.Claim, now Moment) *leaving {
	l := &leaving{terms: terms, goal: goal, claim: claim, answerBy: now + goal.Patience}
	l.retry = retryThroughDenials(now, goal.Patience, terms.Jitter)
	l.endIfNothingToDo()
	return l
}

func (l *leaving) nextWake() Moment { return min(l.retry.NextAt, after(l.answerBy, l.terms.Slack)) }

// takeOutcome gives the caller's answer, once.
func (l *leaving) takeOutcome(now Moment) *outcome {
	taken := l.outcome
	if taken == nil && now >= after(l.answerBy, l.terms.Slack) {
		taken = &outcome{failure: NoAnswer(l.terms.Server)}
	}
	if taken == nil || l.answerBy == never {
		return nil
	}
	l.answerBy = never
	return taken
}

func (l *leaving) poll(now Moment) []Action {
	timeout, isDue := l.retry.Begin(now)
	call := Call{Verb: Delete, Claim: l.claim}
	switch {
	case !isDue:
		return nil
	case l.needsRead:
		call = Call{Verb: Read}
	case l.goal.Word == Abandon:
		call = Call{Verb: SetAbandon, Claim: l.claim, Reason: api.FirstChars(l.goal.Reason, api.MaxNoteChars)}
	}
	return []Action{Send{Call: call, Timeout: timeout, CanWait: l.goal.Word == Withdraw}}
}

func (l *leaving) takeReply(call Call, reply Reply, now Moment) {
	switch loss := LossOf(l.claim); {
	case reply.Failure != nil:
		l.takeFailure(call, reply.Failure, now)
	case call.Verb == SetAbandon && reply.Claim != nil && endedOtherwise(reply.Claim):
		l.end(LossOf(reply.Claim))
	case call.Verb == SetAbandon && reply.Claim != nil:
		l.end(nil)
	case reply.shows(l.claim):
		l.claim, l.needsRead, l.deleteMayHaveLanded = reply.Claim, false, false
		l.retry.goOn(now)
		l.endIfNothingToDo()
	case reply.Deleted || l.deleteMayHaveLanded || loss != nil:
		l.end(loss)
	default:
		l.end(deleted(l.claim))
	}
}

func (l *leaving) takeFailure(call Call, failure *Failure, now Moment) {
	l.deleteMayHaveLanded = l.deleteMayHaveLanded || (call.Verb == Delete && failure.Kind == Unanswered)
	if failure.Kind == Conflict {
		l.needsRead, l.conflicts = true, l.conflicts+1
		if l.conflicts <= expectedConflicts {
			l.retry.goOn(now)
			return
		}
	}
	if l.retry.AfterFailure(failure, now) {
		return
	}
	// Nobody else knows that this claim is to go, so the attempts go on once the caller has its answer.
	l.isOver, l.isPersisting = failure.Kind == Rejected || l.isPersisting, true
	l.outcome, l.retry = &outcome{failure: failure.Error}, retryThroughDenials(now, persistence, l.terms.Jitter)
}

func (l *leaving) endIfNothingToDo() {
	claim, isAbandoning := l.claim, l.goal.Word == Abandon
	switch {
	case !isAbandoning && claim.HasKeyToRecord():
		// An operator that is down would miss the report of a deleted claim.
		l.end(nil)
	case l.goal.Word == Release && claim.IsRecorded():
		l.end(nil)
	case isAbandoning && claim.Spec.Abandon != "" && !endedOtherwise(claim):
		l.end(nil)
	case isAbandoning && (claim.IsOver() || claim.HasKeyToRecord()):
		l.end(LossOf(claim))
	case claim.HasEndedUncleanly():
		// Deleting it would defeat manual recovery.
		l.end(LossOf(claim))
	}
}

func (l *leaving) end(loss *Error) { l.outcome, l.isOver = &outcome{loss: loss}, true }

// endedOtherwise reports whether the claim had ended before it was abandoned.
func endedOtherwise(claim *api.Claim) bool { return claim.IsFinal() && claim.Reason() != "Abandoned" }
