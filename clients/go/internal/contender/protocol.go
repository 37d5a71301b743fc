package contender

import (
	"time"

	"dlock.dev/client/internal/api"
)

const (
	// Patience is how long a caller is kept waiting by a cluster or an operator that does not answer.
	Patience = 8 * time.Second
	// Attempt is the time-out of one request.
	Attempt = 5 * time.Second
	// persistence is how long the clean-up of a claim goes on after its caller has had an answer.
	persistence = time.Minute
	// denialPatience is how long a denial is doubted. A restarting API server denies everything.
	denialPatience = 3 * time.Second
	// readPause lies between the reads that stand in for a watch.
	readPause = 500 * time.Millisecond
)

// Terms stay the same for all the claims of one acquisition.
type Terms struct {
	Spec api.Spec
	// Began is when the caller asked.
	Began Moment
	// IsRefiled is true if an earlier claim has used up a part of waitTimeout.
	IsRefiled bool
	// Jitter is a random share that is added to each pause, in 256ths, so that clients do not return together.
	Jitter uint8
	// Slack is what a slow link or API server adds to each wait for an answer. The driver keeps it up to date.
	Slack time.Duration
	// Server names the API server in messages.
	Server string
}

// Verb is the kind of a Call.
type Verb string

const (
	// Create makes the claim, with a renewTime that marks it as unacknowledged.
	Create Verb = "Create"
	// Read gets the claim of that name, past every cache.
	Read Verb = "Read"
	// Renew writes a new renewTime, and the TTL if there is one. That acknowledges a grant.
	Renew Verb = "Renew"
	// KeepPlace writes a new renewTime that keeps the mark, to this very version.
	KeepPlace Verb = "KeepPlace"
	// SetAbandon writes the reason.
	SetAbandon Verb = "Abandon"
	// SetDone reports the work as done.
	SetDone Verb = "Done"
	// Delete removes this very version.
	Delete Verb = "Delete"
	// Heartbeat reads that of the operators that serve the namespace.
	Heartbeat Verb = "Heartbeat"
)

// Call is one request about the contender's claim name.
type Call struct {
	Verb Verb
	// Claim is the target of each verb but Create and Read. Another claim of its name must not be touched.
	Claim   *api.Claim
	Spec    *api.Spec
	TTL     api.TTL
	Reason  string
	Timeout time.Duration
	// CanWait lets it queue behind other such calls of the client. A holder's never does.
	CanWait bool
}

// Reply is how a call ended. The zero value says that the claim or the heartbeat does not exist, or has been replaced.
type Reply struct {
	// Claim is the one of that name, whatever its UID.
	Claim   *api.Claim
	Deleted bool
	// Heartbeat is when the API server last stored it.
	Heartbeat time.Time
	Failure   *Failure
}

func (r Reply) shows(own *api.Claim) bool { return r.Claim != nil && r.Claim.Meta.UID == own.Meta.UID }

// Failure is a request that did not succeed.
type Failure struct {
	Kind FailureKind
	// Error is what to tell the caller if no attempt follows.
	Error *Error
	// IsFirstContact is true if the API server has never answered this client. Then its address is probably wrong.
	IsFirstContact bool
	RetryAfter     time.Duration
}

// FailureKind says what a failed request may have done, and whether a repeat could succeed.
type FailureKind string

const (
	// Conflict means that the object exists already, or has another version.
	Conflict FailureKind = "Conflict"
	// Unserved did not happen, and may work later.
	Unserved FailureKind = "Unserved"
	// Unanswered may have happened, or may yet.
	Unanswered FailureKind = "Unanswered"
	// Denied means that the credentials or rights were refused.
	Denied FailureKind = "Denied"
	// Rejected did not happen, and a repeat would fare the same.
	Rejected FailureKind = "Rejected"
)

// Parting is the caller's last word about its claim.
type Parting struct {
	Word Word
	// Reason goes with Abandon.
	Reason string
	// Patience is how long the caller waits for the answer.
	Patience time.Duration
}

type Word string

const (
	// Withdraw means that the caller never took the grant, and did no work.
	Withdraw Word = "Withdraw"
	// ReleaseUnlessCutShort abandons the claim if the hold's time ran out first.
	ReleaseUnlessCutShort Word = "ReleaseUnlessCutShort"
	// Release means that the work ended within the hold's time, however late this word comes.
	Release Word = "Release"
	// Abandon means that the work has stopped unfinished.
	Abandon Word = "Abandon"
	// Done means that the work of the key succeeded within the hold's time.
	Done Word = "Done"
	// Detach leaves the claim as it is, for another process.
	Detach Word = "Detach"
)

// Action is what the contender's driver must do.
type Action struct {
	Deed  Deed
	Call  Call
	Claim *api.Claim
	Error *Error
}

type Deed string

const (
	// Send asks for the Call, whose reply goes to Answer. HangUp asks for no reply to any call under way.
	Send, HangUp Deed = "send", "hangUp"
	// Granted tells the caller that its Claim holds the lock, and Failed that it does not get it.
	Granted, Failed Deed = "granted", "failed"
	// Extended answers the request for a longer TTL, and Parted the caller's last word.
	Extended, Parted Deed = "extended", "parted"
	// Reported answers the word Done. With no error, the key is recorded, or will be before the lock passes on.
	Reported Deed = "reported"
	// FileAgain hands the caller over to a new contender, with a new name.
	FileAgain Deed = "fileAgain"
)
