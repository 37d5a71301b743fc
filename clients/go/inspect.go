package dlock

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dlock.dev/client/internal/api"
)

// Report says who holds a lock, and who waits for it.
type Report struct {
	// Lock is the name as claims write it.
	Lock      string `json:"lock"`
	Namespace string `json:"namespace"`
	// Phase is Free, Held, or Blocked: it has no live holder and still cannot be taken.
	Phase string `json:"phase"`
	// Permits is 1 for a mutex, N for a semaphore, and 0 if it is closed.
	Permits int `json:"permits"`
	// Token is the last that was granted, or zero.
	Token uint64 `json:"token,omitzero"`
	// Message says how the lock stands and, if it needs a person, what to do.
	Message string `json:"message,omitzero"`
	// Holders has the oldest first.
	Holders []Holder `json:"holders"`
	// Queue has the waiters of the client's namespace. The first is served first.
	Queue []Waiter `json:"queue"`
}

// Claimant says who asked, and for what.
type Claimant struct {
	// Claim and Namespace name the LockClaim.
	Claim     string `json:"claim"`
	Namespace string `json:"namespace"`
	Holder    string `json:"holder"`
	Note      string `json:"note,omitzero"`
	// Mode is Exclusive or Shared.
	Mode    string `json:"mode"`
	Permits int    `json:"permits"`
	// Item is the one of a pool that it has or asks for.
	Item string `json:"item,omitzero"`
}

// Holder is a claim that has a permit.
type Holder struct {
	Claimant
	Token      uint64    `json:"token"`
	Slot       int       `json:"slot"`
	AcquiredAt time.Time `json:"acquiredAt"`
	// Revoked is why it must stop, if it must.
	Revoked string `json:"revoked,omitzero"`
	// Ended is how the hold ended, such as Expired, if it has and still keeps its permit.
	Ended string `json:"ended,omitzero"`
}

// Waiter is a claim in the queue.
type Waiter struct {
	Claimant
	Priority int32     `json:"priority"`
	Since    time.Time `json:"since"`
	// Reason is why it waits, such as Queued. It is empty until an operator has seen the claim.
	Reason string `json:"reason"`
}

// Inspect reports on a lock of the client's namespace, and gives nil if there is no such lock, so that nobody holds it.
// The report is a snapshot for people and dashboards: only a grant makes it safe to act.
func (c *Client) Inspect(ctx context.Context, name string) (*Report, error) {
	if err := api.CheckLockName(name); err != nil {
		return nil, invalid("%s", err)
	}
	lock, claims, failure := c.cluster.Inspect(ctx, name)
	switch {
	case failure != nil && ctx.Err() != nil:
		return nil, interrupted(ctx, "did not inspect the lock "+name)
	case failure != nil:
		return nil, exported(failure)
	case !lock.CatchUp(claims) && lock.Meta.UID == "":
		return nil, nil
	}
	report := &Report{
		Lock: cmp.Or(lock.Status.LockName, lock.Meta.Name, name), Namespace: c.namespace,
		Phase: cmp.Or(lock.Status.Phase, "Free"), Permits: 1, Token: lock.Status.Token, Message: lock.Message(),
		Holders: []Holder{}, Queue: []Waiter{},
	}
	if lock.Spec.Permits != nil {
		report.Permits = *lock.Spec.Permits
	}
	unlisted := map[string]*api.Claim{}
	for _, claim := range claims {
		unlisted[claim.Meta.UID] = claim
	}
	for _, entry := range lock.Status.Holders {
		who := Claimant{entry.Claim, entry.Namespace, entry.Holder, "", entry.Mode, entry.Permits, entry.Item}
		if claim := unlisted[entry.UID]; claim != nil {
			who.Holder, who.Note = claim.Holder(), claim.Spec.Note
		}
		delete(unlisted, entry.UID)
		report.Holders = append(report.Holders,
			Holder{who, entry.Token, entry.Slot, entry.AcquiredAt, entry.Revoked, entry.Ended.Outcome})
	}
	slices.SortFunc(claims, api.ComparePlaces)
	for _, claim := range claims {
		if spec := claim.Spec; claim.IsQueued() && unlisted[claim.Meta.UID] != nil {
			who := Claimant{claim.Meta.Name, c.namespace, claim.Holder(), spec.Note, spec.Mode, spec.Permits, spec.Item}
			report.Queue = append(report.Queue, Waiter{who, spec.Priority, claim.Meta.CreatedAt, claim.Reason()})
		}
	}
	return report, nil
}
