// Package contender is the client's state machine for one claim name: when to file, renew, give up, delete, abandon or
// report success. It has no I/O and no clock.
//
//	                          ┌─────► reporting ──────┐
//	                          │                       ▼
//	filing ──► waiting ──► holding ──► leaving ──► sweeping ──► done
//	              │                       ▲
//	              └───────────────────────┘
//
// It is a port of src/rules/contender, and the conformance suite's traces require the same outputs of both. After each
// input, the driver calls Poll and carries out its actions.
package contender

import (
	"time"

	"dlock.dev/client/internal/api"
)

// Contender decides everything that a client does about one claim name.
type Contender struct {
	terms *Terms
	stage stage

	// Each of these belongs to the stage of its name.
	filing    *filing
	failing   *Error
	waiting   *waiting
	leaving   *leaving
	reporting *reporting

	// tracker is set while waiting or holding.
	tracker *tracker
	// hold is set from the grant on.
	hold      *Hold
	extension *extension
	// sequel is what the caller is told once the claim has gone.
	sequel      sequel
	parting     Parting
	isCalledOff bool
	// sweep is set if a create may still land.
	sweep *sweep
}

type stage int

const (
	stageFiling stage = iota
	// In stageFailing there is no claim to clean up. The next poll tells the caller.
	stageFailing
	stageWaiting
	stageAdopting
	stageHolding
	stageLeaving
	stageReporting
	stageSweeping
	stageDone
)

// File begins a contender, which creates its claim and waits for the grant.
func File(terms Terms, now Moment) *Contender {
	return &Contender{terms: &terms, filing: newFiling(&terms, now)}
}

// Adopt begins one that renews a Held claim, and reports the grant once that counts.
func Adopt(terms Terms, claim *api.Claim, now Moment) *Contender {
	c := &Contender{terms: &terms, stage: stageAdopting, tracker: newTracker(claim, notYet, now, terms.Jitter)}
	c.extension = newExtension(c.terms, c.tracker, api.TTL{}, now)
	return c
}

// IsFiling asks to keep back what the watch shows: it cannot tell yet which claim is its own.
func (c *Contender) IsFiling() bool { return c.stage == stageFiling }

// IsDone reports whether it will never ask for anything again.
func (c *Contender) IsDone() bool { return c.stage == stageDone }

// Claim is the newest version of its claim, while news of that can matter.
func (c *Contender) Claim() *api.Claim {
	if c.stage == stageWaiting || c.stage == stageAdopting || (c.stage == stageHolding && c.hold.needsTracking(c.tracker)) {
		return c.tracker.claim
	}
	return nil
}

// Hold is nil before the grant. Only a poll changes it.
func (c *Contender) Hold() *Hold { return c.hold }

// Part takes the caller's last word. Only the first one counts.
func (c *Contender) Part(parting Parting) {
	if c.parting.Word == "" {
		c.parting = parting
	}
}

// CallOff tells the work to stop, and renews no more. The claim stays until the last word, or its TTL's end.
func (c *Contender) CallOff() { c.isCalledOff = true }

// ExtendTTL asks for a longer TTL on a hold.
func (c *Contender) ExtendTTL(ttl api.TTL, now Moment) {
	if c.stage == stageHolding {
		c.extension = newExtension(c.terms, c.tracker, ttl, now)
	}
}

// Observe takes a version of a claim of its name that a watch showed. isDeleted is true if that was its last.
func (c *Contender) Observe(claim *api.Claim, isDeleted bool) {
	if !isDeleted {
		c.sweep.observe(claim)
	}
	switch c.stage {
	case stageReporting:
		c.reporting.observe(claim, isDeleted)
	case stageWaiting, stageAdopting, stageHolding:
		c.tracker.observe(claim, isDeleted)
	}
}

// DistrustWatch has the claim read, since the watch may be missing something.
func (c *Contender) DistrustWatch() {
	if c.tracker != nil {
		c.tracker.wantsRead = true
	}
}

// NoteWatchDenial takes why the watch that should show the grant was refused.
func (c *Contender) NoteWatchDenial(denial *Error) {
	if c.stage == stageWaiting {
		c.waiting.watchDenial = denial
	}
}

// NoteSlack takes the newest measure of how slow the API server is to reach.
func (c *Contender) NoteSlack(slack time.Duration) { c.terms.Slack = slack }

// DoubtsOperatorFrom is when to begin looking for signs of an operator, and api.Never once one has answered.
func (c *Contender) DoubtsOperatorFrom() Moment {
	if c.stage != stageWaiting {
		return never
	}
	return c.waiting.doubtsOperatorFrom()
}

// NoteOperatorAtWork takes when a watch showed an operator at work in the claim's namespace.
func (c *Contender) NoteOperatorAtWork(at Moment) {
	if c.stage == stageWaiting {
		c.waiting.firstAnswer.noteOperatorAtWork(at)
	}
}

// Answer takes the reply to a call.
func (c *Contender) Answer(call Call, sent Moment, reply Reply, now Moment) {
	switch c.stage {
	case stageFiling:
		if filed := c.filing.takeReply(sent, reply, now); filed != nil {
			c.afterFiling(filed, now)
		}
	case stageWaiting, stageAdopting, stageHolding:
		c.tracker.takeReply(call, sent, reply, now)
	case stageLeaving:
		c.leaving.takeReply(call, reply, now)
	case stageReporting:
		c.reporting.takeReply(reply, now)
	case stageSweeping:
		if reply.Claim != nil {
			c.sweep.observe(reply.Claim)
		}
	}
}

func (c *Contender) afterFiling(filed *filed, now Moment) {
	if c.filing.createMayLand {
		c.sweep = newSweep(filed.claim, now)
	}
	if filed.err != nil {
		c.stage, c.failing = stageFailing, filed.err
		return
	}
	c.tracker = newTracker(filed.claim, filed.written, now, c.terms.Jitter)
	c.stage, c.waiting = stageWaiting, newWaiting(c.terms, c.tracker, now)
}

// NextWake is when to poll again if nothing else happens, or api.Never. now is the time of the last poll.
func (c *Contender) NextWake(now Moment) Moment {
	switch c.stage {
	case stageFiling:
		return nextTimer(now, c.filing.retry.NextAt)
	case stageWaiting:
		return nextTimer(now, c.tracker.nextCallAt(), c.waiting.nextWake(now))
	case stageAdopting:
		return nextTimer(now, c.tracker.nextCallAt(), c.extension.nextWake(now))
	case stageHolding:
		if !c.hold.needsTracking(c.tracker) {
			return nextTimer(now, c.hold.Deadline)
		}
		return nextTimer(now, c.hold.Deadline, c.tracker.nextCallAt(), c.extension.nextWake(now))
	case stageLeaving:
		return nextTimer(now, c.leaving.nextWake())
	case stageReporting:
		return c.reporting.nextWake(now)
	case stageSweeping:
		return nextTimer(now, c.sweep.until)
	}
	return never
}
