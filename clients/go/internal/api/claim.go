// Package api has what a client needs of dlock's resources, and the names and formats that are stored with them.
package api

import (
	"cmp"
	"strings"
	"time"
)

// Limits that the CRDs enforce.
const (
	MaxPermits     = 1000
	MaxKeyBytes    = 253
	MaxHolderChars = 253
	MaxNoteChars   = 1024
	MaxSequence    = 1<<53 - 1
	MaxEnclosing   = 32
)

// WaiterTTL is the longest that a waiter may go without renewing.
const WaiterTTL = 30 * time.Second

// Unacknowledged ends the renewTime of a claim whose client will acknowledge its grant if it is asked to.
const Unacknowledged = " dlock.dev/unacknowledged"

// Phase is where a claim is in its life.
type Phase string

const (
	Unseen   Phase = ""
	Waiting  Phase = "Waiting"
	Held     Phase = "Held"
	Revoked  Phase = "Revoked"
	Expired  Phase = "Expired"
	Refused  Phase = "Refused"
	Released Phase = "Released"
)

// Values of a spec's mode and recovery other than the defaults.
const (
	Shared         = "Shared"
	ManualRecovery = "Manual"
)

// Claim is one version of a stored LockClaim. It is shared, and so never changed.
type Claim struct {
	Meta   Meta   `json:"metadata"`
	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

type Meta struct {
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	UID         string            `json:"uid"`
	Version     uint64            `json:"resourceVersion,string"`
	Generation  int64             `json:"generation"`
	CreatedAt   time.Time         `json:"creationTimestamp"`
	DeletedAt   string            `json:"deletionTimestamp"`
	Annotations map[string]string `json:"annotations"`
}

// Spec leaves out each zero value, for which the CRD then has its default.
type Spec struct {
	Lock           string    `json:"lock"`
	LockNamespace  string    `json:"lockNamespace,omitzero"`
	Holder         string    `json:"holder,omitzero"`
	Note           string    `json:"note,omitzero"`
	Mode           string    `json:"mode,omitzero"`
	Permits        int       `json:"permits,omitzero"`
	TTL            TTL       `json:"ttl,omitzero"`
	WaitTimeout    Span      `json:"waitTimeout,omitzero"`
	MinHold        Span      `json:"minHold,omitzero"`
	Priority       int32     `json:"priority,omitzero"`
	Reenters       ObjectRef `json:"reenters,omitzero"`
	Recovery       string    `json:"recovery,omitzero"`
	Once           string    `json:"once,omitzero"`
	RememberFor    Span      `json:"rememberFor,omitzero"`
	Supersede      string    `json:"supersede,omitzero"`
	Sequence       *uint64   `json:"sequence,omitzero"`
	Preempt        bool      `json:"preempt,omitzero"`
	OverrideFreeze string    `json:"overrideFreeze,omitzero"`
	Enclosing      []string  `json:"enclosing,omitempty"`
	Follows        string    `json:"follows,omitzero"`
	Item           string    `json:"item,omitzero"`
	RenewTime      string    `json:"renewTime,omitzero"`
	Abandon        string    `json:"abandon,omitzero"`
	Done           bool      `json:"done,omitzero"`

	// ReenterEnclosing is no field of a claim: the filing sets Reenters for it.
	ReenterEnclosing bool `json:"-"`
}

type ObjectRef struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

type Status struct {
	Phase               Phase             `json:"phase"`
	Token               *uint64           `json:"token"`
	Slot                int               `json:"slot"`
	Item                string            `json:"item"`
	ItemData            map[string]string `json:"itemData"`
	TTL                 TTL               `json:"ttl"`
	ConfirmedGeneration *int64            `json:"confirmedGeneration"`
	AcquiredAt          time.Time         `json:"acquiredAt"`
	Arrival             uint64            `json:"arrival"`
	IsGrantedAhead      bool              `json:"grantedAhead"`
	Conditions          conditions        `json:"conditions"`
}

// Token is zero before the grant.
func (c *Claim) Token() uint64 { return *cmp.Or(c.Status.Token, new(uint64)) }

func (c *Claim) Holder() string { return cmp.Or(c.Spec.Holder, c.Meta.Name) }

// Reason is that of the Acquired condition.
func (c *Claim) Reason() string { return c.Status.Conditions.find("Acquired").Reason }

// Message is that of the Acquired condition.
func (c *Claim) Message() string { return c.Status.Conditions.find("Acquired").Message }

// IsTTLCapped reports whether the lock's maxHold keeps the TTL below the one asked for.
func (c *Claim) IsTTLCapped() bool { return c.Status.Conditions.has("TTLCapped") }

// TTL is the one in force, or the best guess before the operator has said.
func (c *Claim) TTL() TTL { return cmp.Or(c.Status.TTL, c.Spec.TTL, defaultTTL) }

func (c *Claim) IsDeleting() bool { return c.Meta.DeletedAt != "" }

// IsQueued reports whether it is new or Waiting.
func (c *Claim) IsQueued() bool {
	return !c.IsDeleting() && (c.Status.Phase == Unseen || c.Status.Phase == Waiting)
}

// IsFinal reports whether its phase never changes again.
func (c *Claim) IsFinal() bool {
	return c.Status.Phase == Expired || c.Status.Phase == Refused || c.Status.Phase == Released
}

// IsOver reports whether it can never be Held again.
func (c *Claim) IsOver() bool { return c.IsDeleting() || c.IsFinal() }

// HasEndedUncleanly is also true if it will as soon as an operator sees it. Only a person may delete such a claim.
func (c *Claim) HasEndedUncleanly() bool {
	return c.Status.Phase == Expired || (c.Spec.Abandon != "" && !c.IsFinal())
}

// HasKeyToRecord reports whether it says that its work is done, and no operator has ended it yet.
func (c *Claim) HasKeyToRecord() bool {
	return c.Spec.Once != "" && c.Spec.Done && c.Status.Token != nil && !c.IsFinal()
}

// IsRecorded reports whether an operator has recorded its key, and ended it for that.
func (c *Claim) IsRecorded() bool { return c.IsFinal() && c.Reason() == "Done" }

func (c *Claim) IsUnacknowledged() bool { return strings.HasSuffix(c.Spec.RenewTime, Unacknowledged) }

// IsAskedToAcknowledge stays true for a moment after the acknowledgement.
func (c *Claim) IsAskedToAcknowledge() bool {
	return c.Status.Phase == Held && c.Status.Conditions.has("AwaitingAcknowledgement")
}

// AwaitsAcknowledgement reports whether it is Held, and nobody may act on that before a renewal without the mark.
func (c *Claim) AwaitsAcknowledgement() bool { return c.IsAskedToAcknowledge() && c.IsUnacknowledged() }

// ComparePlaces orders claims as the queue does.
func ComparePlaces(a, b *Claim) int {
	reenters := func(c *Claim) int { return min(len(c.Spec.Reenters.Name), 1) }
	return cmp.Or(
		cmp.Compare(reenters(b), reenters(a)),
		cmp.Compare(b.Spec.Priority, a.Spec.Priority),
		a.Meta.CreatedAt.Compare(b.Meta.CreatedAt),
		cmp.Compare(cmp.Or(a.Status.Arrival, a.Meta.Version), cmp.Or(b.Status.Arrival, b.Meta.Version)),
		cmp.Compare(a.Meta.UID, b.Meta.UID),
	)
}
