package api

import "cmp"

// Lock is what a DistributedLock can tell about a request that failed.
type Lock struct {
	Status struct {
		Holders []struct {
			Holder string    `json:"holder"`
			Item   string    `json:"item"`
			Ended  *struct{} `json:"ended"`
		} `json:"holders"`
		ExternalHolder string     `json:"externalHolder"`
		Conditions     conditions `json:"conditions"`
	} `json:"status"`
}

// HolderInTheWayOf names the oldest holder that a claim for this item, or for any, waits for. Live holds come first.
func (l *Lock) HolderInTheWayOf(item string) string {
	var ended string
	for _, entry := range l.Status.Holders {
		if item != "" && entry.Item != "" && entry.Item != item {
			continue
		}
		if entry.Ended == nil {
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
