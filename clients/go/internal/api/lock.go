package api

import (
	"cmp"
	"slices"
	"time"
)

// Lock is a stored DistributedLock.
type Lock struct {
	Meta Meta `json:"metadata"`
	Spec struct {
		Permits *int `json:"permits"`
	} `json:"spec"`
	Status struct {
		LockName       string     `json:"lockName"`
		Phase          string     `json:"phase"`
		Token          uint64     `json:"token"`
		Holders        []Entry    `json:"holders"`
		ExternalHolder string     `json:"externalHolder"`
		Conditions     conditions `json:"conditions"`
	} `json:"status"`
}

// Entry is a hold that has a permit. JSON matches its fields in any case.
type Entry struct {
	Claim, Namespace, UID, Holder, Mode, Item, Revoked string
	Permits, Slot                                      int
	Token                                              uint64
	AcquiredAt                                         time.Time
	Ended                                              struct{ Outcome string }
}

// Message is that of the Ready condition.
func (l *Lock) Message() string { return l.Status.Conditions.find("Ready").Message }

// CatchUp lists the holder that was granted ahead, as the operator is about to, and reports whether there is one.
func (l *Lock) CatchUp(claims []*Claim) bool {
	status := &l.Status
	for _, c := range claims {
		hasPermit := (c.Status.Phase == Held || c.Status.Phase == Revoked) && !c.IsDeleting() && c.Reason() != "LockLost"
		isListed := func(it Entry) bool { return it.UID == c.Meta.UID }
		if !c.Status.IsGrantedAhead || !hasPermit || slices.ContainsFunc(status.Holders, isListed) {
			continue
		}
		// The claims were read after the lock, so its holder may have come and gone several times since.
		status.Holders = slices.DeleteFunc(status.Holders, func(old Entry) bool {
			return old.Token <= c.Token() && !slices.ContainsFunc(claims, func(it *Claim) bool { return it.Meta.UID == old.UID })
		})
		status.Holders = append(status.Holders, Entry{
			Claim: c.Meta.Name, Namespace: c.Meta.Namespace, UID: c.Meta.UID, Holder: c.Holder(), Mode: c.Spec.Mode,
			Permits: c.Spec.Permits, Token: c.Token(), AcquiredAt: c.Status.AcquiredAt,
		})
		status.Phase, status.Token, status.Conditions = "Held", max(status.Token, c.Token()), nil
		return true
	}
	return false
}

// HolderInTheWayOf names the oldest holder that a claim for this item, or for any, waits for. Live holds come first.
func (l *Lock) HolderInTheWayOf(item string) string {
	var ended string
	for _, entry := range l.Status.Holders {
		if item != "" && entry.Item != "" && entry.Item != item {
			continue
		}
		if entry.Ended.Outcome == "" {
			return entry.Holder
		}
		ended = cmp.Or(ended, entry.Holder)
	}
	return cmp.Or(ended, l.Status.ExternalHolder)
}

// Obstacle says why the operator cannot write the lock's claims, if that is so.
func (l *Lock) Obstacle() string {
	if ready := l.Status.Conditions.find("Ready"); ready.Reason == "ClaimUnavailable" {
		return ready.Message
	}
	return ""
}
