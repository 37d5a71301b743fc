package contender

import (
	"cmp"
	"time"

	"dlock.dev/client/internal/api"
)

// sequel gives the caller's answer once the claim has gone, or could not be made to.
type sequel func(outcome) Action

// Poll takes every step that is due, and says what to do now.
func (c *Contender) Poll(now Moment) []Action {
	var actions []Action
	for {
		before := c.stage
		actions = append(actions, c.advance(now)...)
		if c.stage == before {
			return actions
		}
	}
}

// advance either moves to another stage, or does all that is due in this one.
func (c *Contender) advance(now Moment) []Action {
	switch c.stage {
	case stageFiling:
		if c.parting.Word == "" || !c.filing.canBeCalledOff() {
			return c.filing.poll(now)
		}
		c.stage = stageSweeping
	case stageFailing:
		c.stage = stageSweeping
		return []Action{Failed{c.failing}}
	case stageWaiting:
		return c.advanceWaiting(now)
	case stageAdopting:
		return c.advanceAdopting(now)
	case stageHolding:
		return c.advanceHolding(now)
	case stageLeaving:
		return c.advanceLeaving(now)
	case stageReporting:
		actions, goesOn := c.reporting.poll(now)
		if !goesOn {
			c.stage = stageSweeping
		}
		return actions
	case stageSweeping:
		if c.sweep != nil && c.sweep.stray != nil {
			return c.leave(Parting{Word: Withdraw, Patience: Patience}, c.sweep.takeStray(), nil, now)
		}
		if c.sweep != nil && now < c.sweep.until {
			return c.sweep.poll()
		}
		c.stage = stageDone
	}
	return nil
}

func (c *Contender) advanceWaiting(now Moment) []Action {
	if c.parting.Word != "" {
		return c.obey(now)
	}
	verdict, claim := c.waiting.poll(now), c.tracker.claim
	withdraw := func(patience time.Duration, then sequel) []Action {
		return c.leave(Parting{Word: Withdraw, Patience: patience}, claim, then, now)
	}
	switch failure := verdict.failure; {
	case verdict.isGranted:
		c.stage, c.hold = stageHolding, &Hold{Deadline: c.tracker.window.deadline()}
		return []Action{Granted{claim}}
	case verdict.fileAgain:
		return withdraw(Patience, c.fileAgain)
	case failure == nil:
		return c.tracker.poll(now)
	case c.waiting.mayStrandHold():
		return withdraw(Patience, func(left outcome) Action {
			if left.failure != nil {
				return Failed{stranded(claim, failure)}
			}
			return Failed{failure}
		})
	case failure.Kind == Unavailable:
		return withdraw(lastTry, func(outcome) Action { return Failed{failure} })
	default:
		return withdraw(timeoutGrace, func(outcome) Action { return Failed{failure} })
	}
}

func (c *Contender) fileAgain(left outcome) Action {
	if left.failure != nil {
		return Failed{left.failure}
	}
	terms := *c.terms
	terms.IsRefiled = true
	return FileAgain{terms}
}

func (c *Contender) advanceAdopting(now Moment) []Action {
	if c.parting.Word != "" {
		return c.obey(now)
	}
	switch renewed := c.extension.poll(c.tracker.loss(), now); {
	case renewed == nil:
		return c.tracker.poll(now)
	case renewed.Error != nil:
		c.stage, c.failing = stageFailing, renewed.Error
		return nil
	}
	c.stage, c.hold, c.extension = stageHolding, &Hold{Deadline: c.tracker.window.deadline()}, nil
	return []Action{Granted{c.tracker.claim}}
}

func (c *Contender) advanceHolding(now Moment) (actions []Action) {
	c.hold.update(c.tracker, now)
	if c.isCalledOff {
		c.hold.end(c.tracker.claim)
	}
	if c.parting.Word != "" {
		return c.obey(now)
	}
	if c.extension != nil {
		if extended := c.extension.poll(c.hold.Lost, now); extended != nil {
			actions, c.extension = []Action{*extended}, nil
		}
	}
	if c.hold.needsTracking(c.tracker) {
		actions = append(actions, c.tracker.poll(now)...)
	}
	return actions
}

func (c *Contender) advanceLeaving(now Moment) (actions []Action) {
	switch left := c.leaving.takeOutcome(now); {
	case left == nil || c.sequel == nil:
	case c.parting.Word == Withdraw:
		actions = []Action{Parted{left.failure}}
	default:
		actions = []Action{c.sequel(*left)}
	}
	if c.leaving.isOver {
		c.stage = stageSweeping
		return actions
	}
	return append(actions, c.leaving.poll(now)...)
}

// obey acts on the caller's last word.
func (c *Contender) obey(now Moment) []Action {
	goal := c.parting
	if goal.Word == Detach {
		c.stage = stageSweeping
		return []Action{HangUp{}, Parted{}}
	}
	if goal.Word == ReleaseUnlessCutShort {
		goal.Word = Release
		if c.hold != nil && c.hold.IsCutShort {
			goal.Word, goal.Reason = Abandon, c.hold.Lost.Message
		}
	}
	c.hold.end(c.tracker.claim)
	if goal.Word == Done {
		c.stage, c.reporting = stageReporting, newReporting(c.terms, c.tracker, goal.Patience, now)
		return []Action{HangUp{}}
	}
	parted := func(left outcome) Action { return Parted{cmp.Or(left.failure, left.loss)} }
	return c.leave(goal, c.tracker.claim, parted, now)
}

func (c *Contender) leave(goal Parting, claim *api.Claim, then sequel, now Moment) []Action {
	c.stage, c.leaving, c.sequel = stageLeaving, newLeaving(c.terms, goal, claim, now), then
	return []Action{HangUp{}}
}
