// Package contender is the client's state machine for one claim name: when to file, renew, give up, delete, abandon or
// report success. It has no I/O and no clock.
//
//	filing ──► waiting ──► holding ──► leaving ──► done
//	              │           ▲           ▲
//	              └───────────│───────────┘
//	           adopting ──────┘
//
// It is a port of src/rules/contender, and the conformance suite's traces require the same outputs of both. After each
// input, the driver calls Poll and carries out its actions.
package contender

import "dlock.dev/client/internal/api"

// Contender decides everything that a client does about one claim name.
type Contender struct {
	Terms
	// stage is nil once it is done.
	stage stage
	// tracker is set once there is a claim, and hold from the grant on.
	tracker     *tracker
	hold        *Hold
	parting     Parting
	isCalledOff bool
	actions     []Action
}

type stage interface {
	// advance either moves to another stage, or does all that is due in this one and says when to come again.
	advance(now Moment) Moment
}

// File begins a contender that creates its claim and waits for the grant.
func File(terms Terms, now Moment) *Contender {
	c := &Contender{Terms: terms}
	c.stage = newFiling(c, now)
	return c
}

// Adopt begins one that renews a Held claim, and reports the grant once that counts.
func Adopt(terms Terms, claim *api.Claim, now Moment) *Contender {
	c := &Contender{Terms: terms, tracker: newTracker(claim, notYet, now, terms.Jitter)}
	c.stage = newRenewal(c, api.TTL{}, now)
	return c
}

// Poll takes every step that is due. It says what to do now, and when to poll again if nothing else happens.
func (c *Contender) Poll(now Moment) (actions []Action, wake Moment) {
	for before := stage(nil); c.stage != before && c.stage != nil; {
		before = c.stage
		wake = c.stage.advance(now)
	}
	if actions, c.actions = c.actions, nil; c.stage == nil {
		wake = never
	}
	return actions, wake
}

// IsFiling asks to keep back what the watch shows: it cannot tell yet which claim is its own.
func (c *Contender) IsFiling() bool { return c.stage != nil && c.tracker == nil }

// IsDone reports whether it will never ask for anything again.
func (c *Contender) IsDone() bool { return c.stage == nil }

// Claim is the newest version of its claim, while news of that can matter.
func (c *Contender) Claim() *api.Claim {
	_, isWaiting := c.stage.(*waiting)
	if holding, isHolding := c.stage.(*holding); isWaiting || (isHolding && holding.needsTracking()) {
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
	if holding, isHolding := c.stage.(*holding); isHolding {
		holding.extension = newRenewal(c, ttl, now)
	}
}

// Observe takes a version of a claim of its name that a watch showed. isDeleted is true if that was its last.
func (c *Contender) Observe(claim *api.Claim, isDeleted bool) {
	if c.tracker == nil || claim.Meta.UID != c.tracker.claim.Meta.UID {
		return
	}
	if leaving, isLeaving := c.stage.(*leaving); isLeaving {
		leaving.observe(claim)
	} else if c.tracker.learn(claim, notYet); isDeleted {
		c.tracker.forget()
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
	if waiting, isWaiting := c.stage.(*waiting); isWaiting {
		waiting.obstacle = denial
	}
}

// Answer takes the reply to a call.
func (c *Contender) Answer(call Call, sent Moment, reply Reply, now Moment) {
	if call.Verb == Heartbeat {
		if waiting, isWaiting := c.stage.(*waiting); isWaiting {
			waiting.takeHeartbeat(reply)
		}
		return
	}
	switch stage := c.stage.(type) {
	case nil:
	case *filing:
		stage.takeReply(sent, reply, now)
	case *leaving:
		stage.takeReply(call, reply, now)
	default:
		c.tracker.takeReply(call, sent, reply, now)
	}
}

func (c *Contender) do(action Action) { c.actions = append(c.actions, action) }

// finish gives the caller's last answer.
func (c *Contender) finish(deed Deed, err *Error) Moment {
	c.stage = nil
	c.do(Action{Deed: deed, Error: err})
	return never
}

// track makes the tracker's call if one is due, and says when the next one is.
func (c *Contender) track(now Moment) Moment {
	if c.tracker.nextCallAt() <= now {
		c.do(Action{Deed: Send, Call: c.tracker.beginCall(now)})
	}
	return c.tracker.nextCallAt()
}
