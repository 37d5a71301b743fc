package contender

import (
	"cmp"

	"dlock.dev/client/internal/api"
)

// A grant or a renewal explains this many conflicts, which must not delay a hand-off.
const expectedConflicts = 3

// leaving ends a claim: that very one, and never by deleting one that ended uncleanly or has a key to record.
type leaving struct {
	*Contender
	// goal has the word Release, Withdraw, Abandon or Done.
	goal Parting
	// sequel makes the caller's answer of the outcome.
	sequel func(loss, failure *Error) Action
	claim  *api.Claim
	retry  Retry
	// needsRead is true after a write that was not taken.
	needsRead           bool
	conflicts           int
	deleteMayHaveLanded bool
	// answerBy is when the caller is answered in any case, and never once it has been.
	answerBy Moment
	// loss is what the claim showed, if its hold had ended before. failure is why the goal was not reached.
	loss, failure *Error
	isOver        bool
}

// obey acts on the caller's last word.
func (c *Contender) obey(now Moment) Moment {
	goal := c.parting
	if goal.Word == ReleaseUnlessCutShort {
		goal.Word = Release
		if c.hold != nil && c.hold.IsCutShort {
			goal.Word, goal.Reason = Abandon, c.hold.Lost.Message
		}
	}
	if c.hold != nil && c.hold.Lost == nil {
		// Whoever still looks at the hold must stop.
		c.hold.Lost = deleted(c.tracker.claim)
	}
	if goal.Word == Detach {
		return c.finish(Parted, nil)
	}
	return c.leave(goal, now, func(loss, failure *Error) Action { return Action{Deed: Parted, Error: cmp.Or(failure, loss)} })
}

func (c *Contender) leave(goal Parting, now Moment, sequel func(loss, failure *Error) Action) Moment {
	l := &leaving{Contender: c, goal: goal, sequel: sequel, claim: c.tracker.claim, answerBy: now + goal.Patience}
	c.stage, l.retry = l, retryThroughDenials(now, goal.Patience, c.Jitter)
	c.do(Action{Deed: HangUp})
	l.endIfNothingToDo()
	return never
}

func (l *leaving) advance(now Moment) Moment {
	isLate := now >= after(l.answerBy, l.Slack)
	if l.awaitsRecord() && (isLate || l.answerBy == never) {
		l.end(nil)
	}
	if l.answerBy != never && (l.isOver || l.failure != nil || isLate) {
		l.answerBy = never
		l.do(l.answer())
	}
	if l.isOver {
		l.stage = nil
	} else if l.retry.NextAt <= now {
		call := Call{Verb: Delete, Claim: l.claim, Timeout: l.retry.Begin(now), CanWait: l.goal.Word == Withdraw}
		switch {
		case l.needsRead || l.awaitsRecord():
			call.Verb = Read
		case l.goal.Word == Done:
			call.Verb = SetDone
		case l.goal.Word == Abandon:
			call.Verb, call.Reason = SetAbandon, api.FirstChars(l.goal.Reason, api.MaxNoteChars)
		}
		l.do(Action{Deed: Send, Call: call})
	}
	return min(l.retry.NextAt, after(l.answerBy, l.Slack))
}

func (l *leaving) answer() Action {
	failure := l.failure
	if failure == nil && !l.isOver {
		failure = NoAnswer(l.Server)
	}
	switch {
	case l.goal.Word == Done:
		return Action{Deed: Reported, Error: cmp.Or(failure, l.loss), Claim: l.claim}
	case l.parting.Word == Withdraw:
		return Action{Deed: Parted, Error: failure}
	}
	return l.sequel(l.loss, failure)
}

// observe does nothing but for a report: only that waits for what a watch shows.
func (l *leaving) observe(claim *api.Claim) {
	if l.goal.Word == Done && claim.IsFinal() {
		l.claim = claim
		l.endIfNothingToDo()
	}
}

func (l *leaving) takeReply(call Call, reply Reply, now Moment) {
	wasStored, loss := l.awaitsRecord(), LossOf(l.claim)
	if wasStored {
		loss = nil
	}
	switch {
	case reply.Failure != nil && wasStored:
	case reply.Failure != nil:
		l.takeFailure(call, reply.Failure, now)
	case call.Verb == SetAbandon && reply.Claim != nil && endedOtherwise(reply.Claim):
		l.end(LossOf(reply.Claim))
	case call.Verb == SetAbandon && reply.Claim != nil:
		l.end(nil)
	case reply.shows(l.claim):
		l.claim, l.needsRead, l.deleteMayHaveLanded, l.retry.NextAt = reply.Claim, false, false, now
		l.endIfNothingToDo()
	case reply.Deleted || l.deleteMayHaveLanded || loss != nil:
		l.end(loss)
	default:
		l.end(deleted(l.claim))
	}
	if l.awaitsRecord() {
		if !wasStored && l.answerBy != never {
			l.answerBy, l.retry = now+Patience, retryThroughDenials(now, Patience, l.Jitter)
		}
		// Reads stand in for a watch that may have stalled.
		l.retry.pause(now, readPause)
	}
}

func (l *leaving) takeFailure(call Call, failure *Failure, now Moment) {
	l.deleteMayHaveLanded = l.deleteMayHaveLanded || (call.Verb == Delete && failure.Kind == Unanswered)
	if failure.Kind == Conflict || failure.Kind == Rejected {
		if l.needsRead, l.conflicts = true, l.conflicts+1; l.conflicts <= expectedConflicts {
			l.retry.NextAt = now
			return
		}
	}
	if !l.retry.AfterFailure(failure, now) {
		// Nobody else knows of the goal, so one more round of attempts goes on once the caller has its answer.
		l.isOver = failure.Kind == Rejected || l.failure != nil
		l.failure, l.retry = failure.Error, retryThroughDenials(now, persistence, l.Jitter)
	}
}

func (l *leaving) awaitsRecord() bool {
	return l.goal.Word == Done && l.claim.HasKeyToRecord() && !l.isOver
}

func (l *leaving) endIfNothingToDo() {
	switch claim, word := l.claim, l.goal.Word; {
	case word == Done && claim.HasKeyToRecord():
	case word != Abandon && claim.HasKeyToRecord():
		// An operator that is down would miss the report of a deleted claim.
		l.end(nil)
	case (word == Release || word == Done) && claim.IsRecorded():
		l.end(nil)
	case word == Abandon && claim.Spec.Abandon != "" && !endedOtherwise(claim):
		l.end(nil)
	case (word == Abandon || word == Done) && (claim.IsOver() || claim.HasKeyToRecord()):
		l.end(LossOf(claim))
	case claim.HasEndedUncleanly():
		// Deleting it would defeat manual recovery.
		l.end(LossOf(claim))
	}
}

func (l *leaving) end(loss *Error) { l.loss, l.failure, l.isOver = loss, nil, true }

// endedOtherwise reports whether the claim had ended before it was abandoned.
func endedOtherwise(claim *api.Claim) bool { return claim.IsFinal() && claim.Reason() != "Abandoned" }
