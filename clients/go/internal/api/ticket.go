package api

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// TurnAnnotation changes with each take-over, so that a ticket works once.
const TurnAnnotation = "dlock.dev/turn"

var ticketText = regexp.MustCompile(`^([^_]+)_([^_]+)_([0-9]+)_([0-9a-f]{1,16})$`)

// Ticket names a hold that is handed over. Its text is the same in every client.
type Ticket struct {
	Namespace, Claim string
	Token            uint64
	Turn             string
}

func TicketOf(claim *Claim) Ticket {
	return Ticket{claim.Meta.Namespace, claim.Meta.Name, claim.Token(), cmp.Or(claim.Meta.Annotations[TurnAnnotation], "0")}
}

func (t Ticket) String() string {
	return fmt.Sprintf("%s_%s_%d_%s", t.Namespace, t.Claim, t.Token, t.Turn)
}

// ParseTicket is for a client of this namespace.
func ParseTicket(text, namespace string) (Ticket, error) {
	notATicket := errors.New("this is not the text of a hold: pass on the whole text that the hand-over gave")
	parts := ticketText.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Ticket{}, notATicket
	}
	switch token, err := strconv.ParseUint(parts[3], 10, 64); {
	case err != nil || CheckNamespace(parts[1]) != nil || !isObjectName(parts[2]):
		return Ticket{}, notATicket
	case parts[1] != namespace:
		return Ticket{}, fmt.Errorf("this hold has its claim in namespace %s, not %s: use a client of that namespace",
			parts[1], namespace)
	default:
		return Ticket{namespace, parts[2], token, parts[4]}, nil
	}
}
