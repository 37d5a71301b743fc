package dlock

import (
	"context"
	"maps"
	"time"

	"dlock.dev/client/internal/api"
)

// Hold is a held lock. It is renewed in the background until it is lost, or ended by Release, Abandon, MarkDone or
// HandOver. Only the first of those calls counts, so a deferred Release is harmless.
type Hold struct {
	guard          *guard
	member         member
	isOneOfSeveral bool
	// extending lets one ExtendTTL run at a time.
	extending chan struct{}
}

// Token is the fencing token: above that of every earlier holder of this lock.
//
// A process can stall between a check and a write. What must never take a stale holder's write should keep the highest
// token that it has seen, and refuse lower ones.
func (h *Hold) Token() uint64 { return h.member.claim.Token() }

// Slot is the lowest number from 0 that no other holder had at the grant, so that a semaphore can hand out N things.
func (h *Hold) Slot() int { return h.member.claim.Status.Slot }

// Item is the name of its item if the lock is a pool, and otherwise empty.
func (h *Hold) Item() string { return h.member.claim.Status.Item }

// ItemData is a copy of that item's data, as it was at the grant.
func (h *Hold) ItemData() map[string]string { return maps.Clone(h.member.claim.Status.ItemData) }

// Claim is the name of the LockClaim, as `kubectl get lc` shows it.
func (h *Hold) Claim() string { return h.member.claim.Meta.Name }

// Context ends when the hold is lost or ended. Its [context.Cause] is then what Err gives.
func (h *Hold) Context() context.Context { return h.guard.ctx }

// Err is nil while the lock is held, and from then on always the same [ErrLost]. It reads the clock, and makes no
// request.
func (h *Hold) Err() error { return h.guard.err() }

// ValidFor is how long the hold lasts if no more renewals get through, and zero once it has ended.
// For a hold that does not expire it gives the longest duration and false.
func (h *Hold) ValidFor() (left time.Duration, expires bool) { return h.guard.validFor() }

// ExtendTTL renews with a longer TTL, of at most 720 h, and waits until that counts. The lock's maxHold caps it, which
// ValidFor then shows.
//
// A TTL below the one in force is [ErrInvalid]. If no operator confirms it within 8 s, that is [ErrUnavailable]. Then,
// as after the end of ctx, the hold goes on, and the longer TTL may still come to count.
func (h *Hold) ExtendTTL(ctx context.Context, ttl time.Duration) error {
	checked, err := api.NewTTL(ttl)
	if err != nil {
		return invalid("ttl: %s", err)
	}
	if ctx.Err() == nil {
		select {
		case h.extending <- struct{}{}:
			defer func() { <-h.extending }()
			answer := h.member.Extend(checked)
			select {
			case <-answer.Ready:
				return exported(answer.Error)
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
	}
	return interrupted(ctx, "did not extend the TTL of "+h.Claim())
}

// Release frees the lock, and waits until the next in line can have it. If the hold's time has run out, the work may
// have been cut short, so the claim is abandoned instead. After the end it repeats the result of the call that ended
// the hold.
//
// If the hold was lost before, it gives [ErrLost] within 500 ms, and at once if the hold's time has run out. If the
// cluster does not answer within 8 s, it gives [ErrUnavailable]. In both cases the release goes on in the background,
// and the TTL ends the hold anyway.
func (h *Hold) Release() error { return h.guard.release() }

// Abandon ends the hold with its work unfinished. As after a crash, the lock stays taken for its recoveryDelay, and with
// manual recovery it stays taken until a person frees it. People see the first 1,024 characters of the reason.
// Its errors are those of Release.
func (h *Hold) Abandon(reason string) error { return h.guard.abandon(reason) }

// MarkDone reports that the work of the [Once] key succeeded, which ends the hold. After nil the work does not run
// again: the lock has the key or, if no operator answered within 8 s, gets it before it passes on.
//
// After an error the work may run again. With [ErrLost] the hold had ended before. With [ErrUnavailable] or
// [ErrForbidden] the cluster took no report within 8 s, and the attempts go on in the background for a minute in all.
// With [ErrInvalid] the request had no key, and the lock is released.
func (h *Hold) MarkDone() error { return h.guard.markDone() }
