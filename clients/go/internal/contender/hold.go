package contender

import (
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

// needsTracking reports whether renewals or reads could still change anything. The time that a revoked holder has
// to stop in ends early if its claim is deleted.
func (h *Hold) needsTracking(t *tracker) bool {
	return h.Lost == nil || (t.claim.Status.Phase == api.Revoked && !t.isGone)
}

func (h *Hold) update(t *tracker, now Moment) {
	if h.Lost != nil {
		if t.claim.IsFinal() {
			h.Lost = t.loss()
		} else if t.isGone || t.claim.IsDeleting() {
			h.Lost = deleted(t.claim)
		}
		return
	}
	// Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
	isOverdue := now >= h.Deadline
	if h.Lost = t.loss(); h.Lost == nil && isOverdue {
		h.Lost = overdue(t.claim, t.setback().Error)
	}
	if h.Lost == nil {
		h.Deadline = t.window.deadline()
	} else {
		h.IsCutShort = isOverdue || !slices.Contains(deliberate, h.Lost.Reason)
	}
}

// end is for when the caller has let go, so that whoever still looks at the hold stops.
func (h *Hold) end(claim *api.Claim) {
	if h != nil && h.Lost == nil {
		h.Lost = deleted(claim)
	}
}

// overdue is the loss of a hold whose time has run out by the client's own clock.
func overdue(claim *api.Claim, cause *Error) *Error {
	why := "no renewal got through within its TTL: the network or this process stalled"
	if cause != nil {
		why = "no renewal got through within its TTL: " + cause.Message
	} else if claim.Status.ConfirmedGeneration != nil {
		why = "no renewal was confirmed within its TTL: check the operator and the lock's backend"
	}
	return Loss(claim, deadlinePassed, why)
}
