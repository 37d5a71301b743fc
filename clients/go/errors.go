package dlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// The kinds of [Error], for [errors.Is].
var (
	// ErrBusy means that the lock is taken or frozen, the wait timed out, or the claim was put out of the queue.
	ErrBusy = errors.New("the lock is busy")
	// ErrAlreadyDone means that the work of the [Once] key has succeeded before. Go on without doing it.
	ErrAlreadyDone = errors.New("the work is already done")
	// ErrSuperseded means that a newer request has the same group of [Supersede]. Do not ask again: that would make
	// this one the newest.
	ErrSuperseded = errors.New("a newer request took its place")
	// ErrLost means that the hold has ended, or must. Stop using what the lock protects.
	ErrLost = errors.New("the lock is lost")
	// ErrUnauthenticated means that there are no credentials, or the API server does not accept them.
	ErrUnauthenticated = errors.New("the credentials are not accepted")
	// ErrForbidden means that the caller lacks a right, or the lock does not allow the client's namespace.
	ErrForbidden = errors.New("the request is forbidden")
	// ErrUnavailable means that the cluster, dlock's CRDs, its operator or the lock's backend is missing or does not
	// answer.
	ErrUnavailable = errors.New("dlock is unavailable")
	// ErrInvalid means that the request cannot be served as written. Trying again will not help.
	ErrInvalid = errors.New("the request is invalid")
	// ErrClosed means that the client was closed before the lock was granted.
	ErrClosed = errors.New("the client is closed")
)

var kinds = map[contender.Kind]error{
	contender.Busy:            ErrBusy,
	contender.AlreadyDone:     ErrAlreadyDone,
	contender.Superseded:      ErrSuperseded,
	contender.Lost:            ErrLost,
	contender.Unauthenticated: ErrUnauthenticated,
	contender.Forbidden:       ErrForbidden,
	contender.Unavailable:     ErrUnavailable,
	contender.Invalid:         ErrInvalid,
	contender.Closed:          ErrClosed,
}

// Error says why a lock was not acquired, kept or released. Get it with [errors.As].
type Error struct {
	// Reason is one word for programs. With ErrBusy it is such as Busy, TimedOut, Frozen or Deadlock. With ErrLost it
	// is such as Revoked, Preempted, Gone, DeadlinePassed, TakenOver or ClientClosed. A later release may add more.
	Reason string
	// Holder is who has held the lock longest, with ErrBusy, or who did the work, with ErrAlreadyDone. It is empty if
	// that is not known.
	Holder string
	// DoneAt is when the work was recorded, on the operator's clock, with ErrAlreadyDone.
	DoneAt time.Time

	kind    contender.Kind
	message string
}

// Error gives one line with the cause and the next step. It is safe to print on a terminal.
func (e *Error) Error() string { return e.message }

// Unwrap gives the kind, such as [ErrBusy].
func (e *Error) Unwrap() error { return kinds[e.kind] }

// Kind names the kind as every dlock client does, such as Busy, for logs and metrics.
func (e *Error) Kind() string { return string(e.kind) }

func exported(e *contender.Error) error {
	if e == nil {
		return nil
	}
	return &Error{Reason: e.Reason, Holder: e.Holder, DoneAt: e.DoneAt, kind: e.Kind, message: e.Message}
}

func invalid(format string, args ...any) error {
	return exported(contender.Errorf(contender.Invalid, format, args...))
}

// interrupted wraps both the error of a context that has ended and its cause.
func interrupted(ctx context.Context, what string) error {
	if cause := context.Cause(ctx); cause != nil && cause != ctx.Err() {
		return fmt.Errorf("%s: %w: %w", api.Printable(what), ctx.Err(), cause)
	}
	return fmt.Errorf("%s: %w", api.Printable(what), ctx.Err())
}
