package main

import (
	"encoding/json"

	dlock "dlock.dev/client"
)

type lockOrder struct {
	Lock string `json:"lock"`
	// TTL is a duration or "never".
	TTL              any              `json:"ttl"`
	Timeout          *millis          `json:"timeout"`
	Shared           bool             `json:"shared"`
	Permits          *int             `json:"permits"`
	Priority         *int32           `json:"priority"`
	MinHold          *millis          `json:"minHold"`
	Holder           *string          `json:"holder"`
	Note             *string          `json:"note"`
	LockNamespace    *string          `json:"lockNamespace"`
	ManualRecovery   bool             `json:"manualRecovery"`
	Once             *string          `json:"once"`
	RememberFor      *millis          `json:"rememberFor"`
	Supersede        *string          `json:"supersede"`
	Preempt          bool             `json:"preempt"`
	Item             *string          `json:"item"`
	Reenter          *json.RawMessage `json:"reenter"`
	Sequence         *uint64          `json:"sequence"`
	OverrideFreeze   *string          `json:"overrideFreeze"`
	ReenterEnclosing bool             `json:"reenterEnclosing"`
}

func (s *server) options(o lockOrder) []dlock.Option {
	options := []dlock.Option{
		given(o.Timeout, func(it millis) dlock.Option { return dlock.WithTimeout(it.duration()) }),
		given(o.MinHold, func(it millis) dlock.Option { return dlock.WithMinHold(it.duration()) }),
		given(o.Permits, dlock.WithPermits),
		given(o.Priority, dlock.WithPriority),
		given(o.Holder, dlock.WithHolder),
		given(o.Note, dlock.WithNote),
		given(o.LockNamespace, dlock.WithLockNamespace),
		given(o.Once, dlock.Once),
		given(o.RememberFor, func(it millis) dlock.Option { return dlock.RememberFor(it.duration()) }),
		given(o.Supersede, dlock.Supersede),
		given(o.Sequence, dlock.Sequence),
		given(o.OverrideFreeze, dlock.OverrideFreeze),
		given(o.Item, dlock.WithItem),
		given(o.Reenter, func(id json.RawMessage) dlock.Option {
			_, holds := s.requests[string(id)].granted()
			return dlock.Reenter(holds[0])
		}),
		when(o.ReenterEnclosing, dlock.ReenterEnclosing()),
		when(o.Shared, dlock.Shared()),
		when(o.ManualRecovery, dlock.ManualRecovery()),
		when(o.Preempt, dlock.Preempt()),
		when(o.TTL == "never", dlock.NoExpiry()),
	}
	ttl, isDuration := o.TTL.(float64)
	return append(options, when(isDuration, dlock.WithTTL(millis(ttl).duration())))
}

func given[T any](value *T, option func(T) dlock.Option) dlock.Option {
	if value == nil {
		return dlock.Option{}
	}
	return option(*value)
}

func when(isWanted bool, option dlock.Option) dlock.Option {
	if !isWanted {
		return dlock.Option{}
	}
	return option
}
