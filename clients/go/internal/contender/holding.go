package contender

import (
	"cmp"
	"slices"

	"dlock.dev/client/internal/api"
)

// deliberate are the losses that a person or the lock's policy chose. After any other, nobody has decided that the
// lock may pass on with the work half done.
var deliberate = []string{"Revoked", "Preempted", "MaxHoldExceeded", "LockLost", "Released", "Done", Gone}

// Hold is how a hold stands, as far as its client knows. A loss is for good.
type Hold struct {
	// Deadline is api.Never if the hold does not expire.
	Deadline Moment
	// Lost is why the work must stop.
	Lost *Error
	// IsCutShort is true if the loss ends the work against everybody's will, so that it counts as unfinished.
	IsCutShort bool
}

// holding keeps the hold renewed and judged until the caller's last word.
type holding struct {
	*Contender
	extension *renewal
}

func (c *Contender) grant() Moment {
	c.stage, c.hold = &holding{Contender: c}, &Hold{Deadline: c.tracker.window.deadline()}
	c.do(Action{Deed: Granted, Claim: c.tracker.claim})
	return never
}

func (h *holding) advance(now Moment) Moment {
	h.judge(now)
	if h.isCalledOff {
		h.hold.Lost = cmp.Or(h.hold.Lost, deleted(h.tracker.claim))
	}
	if h.parting.Word != "" {
		return h.obey(now)
	}
	extendAt, callAt := never, never
	if h.extension != nil {
		var err *Error
		if extendAt, err = h.extension.poll(h.hold.Lost, now); extendAt == never {
			h.extension = nil
			h.do(Action{Deed: Extended, Error: err})
		}
	}
	if h.needsTracking() {
		callAt = h.track(now)
	}
	return nextTimer(now, h.hold.Deadline, callAt, extendAt)
}

// needsTracking reports whether renewals or reads could still change anything. The time that a revoked holder has
// to stop in ends early if its claim is deleted.
func (h *holding) needsTracking() bool {
	return h.hold.Lost == nil || (h.tracker.claim.Status.Phase == api.Revoked && !h.tracker.isGone)
}

func (h *holding) judge(now Moment) {
	hold, t := h.hold, h.tracker
	// Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
	switch loss, isOverdue := t.loss(), now >= hold.Deadline; {
	case hold.Lost != nil && t.claim.IsFinal():
		hold.Lost = loss
	case hold.Lost != nil && (t.isGone || t.claim.IsDeleting()):
		hold.Lost = deleted(t.claim)
	case hold.Lost != nil:
	case loss != nil:
		hold.Lost, hold.IsCutShort = loss, isOverdue || !slices.Contains(deliberate, loss.Reason)
	case isOverdue:
		why := "no renewal got through within its TTL: the network or this process stalled"
		if t.setback.Error != nil {
			why = "no renewal got through within its TTL: " + t.setback.Error.Message
		} else if t.claim.Status.ConfirmedGeneration != nil {
			why = "no renewal was confirmed within its TTL: check the operator and the lock's backend"
		}
		hold.Lost, hold.IsCutShort = Loss(t.claim, "DeadlinePassed", why), true
	default:
		hold.Deadline = t.window.deadline()
	}
}
