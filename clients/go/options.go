package dlock

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"dlock.dev/client/internal/api"
)

// Option changes what is asked for. A bad one is reported as [ErrInvalid], before any request. The zero value changes
// nothing.
type Option struct {
	apply func(*draft) error
}

// option names itself in the error, if its value has one.
func option(name string, mistake error, set func(*draft)) Option {
	return Option{func(d *draft) error {
		if mistake != nil {
			return fmt.Errorf("%s: %w", name, mistake)
		}
		set(d)
		return nil
	}}
}

// WithTTL sets how long the hold outlives its last renewal, from 1 s to 720 h: what a crash of this process costs the
// next in line. The default is the lock's, which is 30 s unless its policy says otherwise.
func WithTTL(ttl time.Duration) Option {
	checked, err := api.NewTTL(ttl)
	return option("ttl", err, func(d *draft) { d.TTL = checked })
}

// NoExpiry makes a hold that never expires. After a crash it stays until someone deletes the claim.
func NoExpiry() Option {
	return option("ttl", nil, func(d *draft) { d.TTL = api.NoExpiry })
}

// WithTimeout gives up with [ErrBusy] after waiting this long, at most 720 h. Of several, the shortest applies.
// By default only the context limits the wait.
//
// Unlike a context's deadline, it also holds if this process stalls, and the error says who has the lock.
func WithTimeout(timeout time.Duration) Option {
	checked, err := api.NewSpan(timeout)
	return option("timeout", err, func(d *draft) {
		if checked.Length < d.WaitTimeout.Or(api.Never) {
			d.WaitTimeout = checked
		}
	})
}

// NoWait makes a try: it takes the lock if that is free and nobody waits for it, and otherwise fails with [ErrBusy].
func NoWait() Option { return WithTimeout(0) }

// Shared holds together with other shared holders and never beside an exclusive one, like a read lock.
func Shared() Option {
	return option("shared", nil, func(d *draft) { d.Mode = api.Shared })
}

// WithPermits takes this many of a semaphore's permits, from 1 (the default) to 1,000.
func WithPermits(permits int) Option {
	return Option{func(d *draft) error {
		if permits < 1 || permits > api.MaxPermits {
			return fmt.Errorf("permits is %d: ask for 1 to %d", permits, api.MaxPermits)
		}
		d.Permits = permits
		return nil
	}}
}

// WithPriority serves this request before those of a lower priority. The default is 0, and equals go by arrival.
func WithPriority(priority int32) Option {
	return option("priority", nil, func(d *draft) { d.Priority = priority })
}

// WithMinHold keeps the lock taken this long after the grant, even if it is released sooner.
func WithMinHold(minHold time.Duration) Option {
	checked, err := api.NewSpan(minHold)
	return option("minHold", err, func(d *draft) { d.MinHold = checked })
}

// WithHolder says who asks, for people. Equal names never share a lock. The default is the Pod's name, or user@host.
func WithHolder(holder string) Option {
	return Option{func(d *draft) error {
		d.Holder = holder
		return checkLength("holder", holder, api.MaxHolderChars)
	}}
}

// WithNote says why the lock is held, for people.
func WithNote(note string) Option {
	return Option{func(d *draft) error {
		d.Note = note
		return checkLength("note", note, api.MaxNoteChars)
	}}
}

// WithLockNamespace asks for a lock in another namespace. That lock must exist and allow the client's namespace.
func WithLockNamespace(namespace string) Option {
	return option("lock namespace", api.CheckNamespace(namespace), func(d *draft) { d.LockNamespace = namespace })
}

// ManualRecovery keeps the lock taken after the hold expires or is abandoned, until a person deletes the claim.
func ManualRecovery() Option {
	return option("recovery", nil, func(d *draft) { d.Recovery = api.ManualRecovery })
}

// Reenter enters a hold on the same lock, from a client of the same namespace. It is granted at once with the same
// token, and the lock is free when both have ended. To enter a shared hold, add [Shared].
func Reenter(outer *Hold) Option {
	var err error
	if outer == nil {
		err = errors.New("the hold is nil: pass the one to enter")
	}
	return option("reenter", err, func(d *draft) { d.outer = outer.member.claim })
}

// ReenterEnclosing, under `dlock run`, enters that run's hold if it is on this lock, as a nested run does. Without it,
// such a request fails with [ErrBusy] and the reason Deadlock. It fails with [ErrLost] if that hold has ended.
func ReenterEnclosing() Option {
	return option("reenter", nil, func(d *draft) { d.ReenterEnclosing = true })
}

// Once asks for the lock only if the work of this key, 1 to 253 bytes of text, has not succeeded yet. If it has, by
// now or during the wait, the request fails with [ErrAlreadyDone]. The lock must be a mutex.
//
// [Client.Run] or [Hold.MarkDone] records the key. After any other end the next in line tries, also after a crash
// between the work and its record.
func Once(key string) Option {
	return option("once", api.CheckKey(key, "key", "a version or a date"), func(d *draft) { d.Once = key })
}

// RememberFor, beside [Once], lets the key lapse this long after the work succeeded, from 1 s to 720 h. The work may
// then run again. By default the key is kept until a person has it forgotten.
func RememberFor(length time.Duration) Option {
	checked, err := api.NewSpan(length)
	if length < time.Second {
		err = fmt.Errorf("%q is too short: write 1s to 720h", length)
	}
	return option("rememberFor", err, func(d *draft) { d.RememberFor = checked })
}

// Supersede lets the newest request win. Each earlier waiter of this group, 1 to 253 bytes of text, and of the client's
// namespace fails with [ErrSuperseded], as this request does if a newer one comes while it waits.
//
// If its claim expires while it waits, as in an outage, it fails with [ErrLost]. Other requests queue again then,
// which would make this one the newest.
func Supersede(group string) Option {
	err := api.CheckKey(group, "group", "the name of what is deployed")
	return option("supersede", err, func(d *draft) { d.Supersede = group })
}

// Sequence, beside [Supersede], is the request's place in its group, such as a pipeline's number, up to 2^53 - 1. It
// fails with [ErrSuperseded] if a higher number waits, holds or has held. An equal number runs again.
func Sequence(number uint64) Option {
	return Option{func(d *draft) error {
		if number > api.MaxSequence {
			return fmt.Errorf("sequence is %d: write 0 to %d", number, uint64(api.MaxSequence))
		}
		d.Sequence = &number
		return nil
	}}
}

// OverrideFreeze passes every freeze of the lock, and still waits for its holders. The history shows the caller's name
// and the reason. Without the role dlock-admin in the lock's namespace, it fails with [ErrForbidden].
func OverrideFreeze(reason string) Option {
	return Option{func(d *draft) error {
		if strings.TrimSpace(reason) == "" {
			return errors.New("overrideFreeze needs a reason: write a few words for the history")
		}
		d.OverrideFreeze = reason
		return checkLength("overrideFreeze", reason, api.MaxNoteChars)
	}}
}

// Preempt, beside [Supersede], also revokes the group's older holders, and waits until they have stopped.
func Preempt() Option {
	return option("preempt", nil, func(d *draft) { d.Preempt = true })
}

// WithItem asks a pool for this item. The default is any that is free, which [Hold.Item] then names.
func WithItem(name string) Option {
	return option("item", api.CheckItemName(name), func(d *draft) { d.Item = name })
}

func checkLength(field, text string, most int) error {
	if length := utf8.RuneCountInString(text); length > most {
		return fmt.Errorf("%s has %d characters: shorten it to at most %d", field, length, most)
	}
	return nil
}
