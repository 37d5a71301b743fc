package dlock

import (
	"context"
	"slices"
	"time"
)

// Holds are several locks that are held together. They are what a [Hold] is for one, and are lost when any of them is.
type Holds struct {
	guard *guard
	each  []*Hold
}

// Each gives each lock's hold, with its token, in the order of the requests. Such a hold speaks only of its own lock.
// Ending one by itself counts as the loss of all.
func (h *Holds) Each() []*Hold { return slices.Clone(h.each) }

// Context ends when any hold is lost or ended. Its [context.Cause] is then what Err gives.
func (h *Holds) Context() context.Context { return h.guard.ctx }

// Err is nil while all are held, and from then on the first [ErrLost].
func (h *Holds) Err() error { return h.guard.err() }

// ValidFor is the shortest [Hold.ValidFor].
func (h *Holds) ValidFor() (left time.Duration, expires bool) { return h.guard.validFor() }

// Release is [Hold.Release] for all. If the time of one has run out, all are abandoned instead.
func (h *Holds) Release() error { return h.guard.release() }

// Abandon is [Hold.Abandon] for all.
func (h *Holds) Abandon(reason string) error { return h.guard.abandon(reason) }

// MarkDone is [Hold.MarkDone] for each lock that has a key, and releases the others. After a loss it records nothing.
func (h *Holds) MarkDone() error { return h.guard.markDone() }
