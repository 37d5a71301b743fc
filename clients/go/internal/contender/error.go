package contender

import (
	"fmt"
	"strings"
	"time"

	"dlock.dev/client/internal/api"
)

// Kind sorts errors by what the caller should do next.
type Kind string

const (
	Busy            Kind = "Busy"
	AlreadyDone     Kind = "AlreadyDone"
	Superseded      Kind = "Superseded"
	Lost            Kind = "Lost"
	Unauthenticated Kind = "Unauthenticated"
	Forbidden       Kind = "Forbidden"
	Unavailable     Kind = "Unavailable"
	Invalid         Kind = "Invalid"
	// Closed comes only from the driver.
	Closed Kind = "Closed"
)

// Gone is the reason when the claim has been deleted.
const Gone = "Gone"

// Error says why a lock was not acquired, kept or released.
type Error struct {
	Kind    Kind
	Message string
	Reason  string
	Holder  string
	DoneAt  time.Time
	// IsOperatorBusy is true if one runs and has not answered the claim. Its lock may say why.
	IsOperatorBusy bool
}

// Errorf makes an error whose message is safe to print on a terminal.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: api.Printable(fmt.Sprintf(format, args...))}
}

func (e *Error) Because(reason string) *Error {
	e.Reason = reason
	return e
}

func busy(claim *api.Claim, reason, why string) *Error {
	return Errorf(Busy, "did not get the lock %s: %s", claim.Spec.Lock, why).Because(reason)
}

// Loss is the error of a hold that has ended, or must.
func Loss(claim *api.Claim, reason, why string) *Error {
	return Errorf(Lost, "lost the lock %s: %s", claim.Spec.Lock, why).Because(reason)
}

func deleted(claim *api.Claim) *Error {
	return Loss(claim, Gone, "its claim "+claim.Meta.Name+" was released or deleted")
}

func stillWaiting(claim *api.Claim) *Error {
	return busy(claim, "Queued", strings.TrimSpace("its claim "+claim.Meta.Name+" is still waiting. "+claim.Message()))
}

func NoAnswer(server string) *Error { return Unreachable(server, "no answer in time") }

func Unreachable(server, cause string) *Error {
	return Errorf(Unavailable, "cannot reach %s (%s): check the network, and the context with `kubectl cluster-info`",
		server, cause)
}

// LossOf is the loss that a stored claim shows, if any.
func LossOf(claim *api.Claim) *Error {
	switch {
	case claim.HasKeyToRecord():
		return Loss(claim, "Done", "its work was reported as done")
	case claim.IsFinal() || claim.Status.Phase == api.Revoked:
		return Loss(claim, claim.Reason(), claim.Message())
	case claim.Spec.Abandon != "":
		return Loss(claim, "Abandoned", "it was abandoned: "+claim.Spec.Abandon)
	case claim.IsDeleting():
		return deleted(claim)
	}
	return nil
}

// refusalOf is what a Refused claim means to its caller.
func refusalOf(claim *api.Claim) *Error {
	refusal := busy(claim, claim.Reason(), claim.Message())
	switch claim.Reason() {
	case "AlreadyDone":
		return alreadyDone(claim)
	case "Superseded", "Preempted":
		return &Error{Kind: Superseded, Message: refusal.Message}
	case "Forbidden":
		return &Error{Kind: Forbidden, Message: refusal.Message}
	case "Invalid", "UnknownItem", "CannotReenter", "BackendKeyInvalid", "BackendUnknown":
		return &Error{Kind: Invalid, Message: refusal.Message}
	case "BackendUnavailable", "LockUnavailable":
		return &Error{Kind: Unavailable, Message: refusal.Message}
	}
	return refusal
}

// alreadyDone takes who and when from the refusal, since the caller may have no right to read the lock.
func alreadyDone(claim *api.Claim) *Error {
	done := Errorf(AlreadyDone, "nothing to do under the lock %s: %s", claim.Spec.Lock, claim.Message())
	record, isKnown := strings.CutPrefix(claim.Message(), `"`+api.Printable(claim.Spec.Once)+`" was done by `)
	if at := strings.LastIndex(record, " at "); isKnown && at >= 0 {
		done.Holder = api.Printable(record[:at])
		done.DoneAt, _ = time.Parse(time.RFC3339, strings.TrimRight(record[at+len(" at "):], "."))
	}
	return done
}
