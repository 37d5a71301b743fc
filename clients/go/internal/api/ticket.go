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
type Ticket struct{ Namespace, Claim, Token, Turn string }

func TicketOf(claim *Claim) Ticket {
	token := strconv.FormatUint(claim.Token(), 10)
	return Ticket{claim.Meta.Namespace, claim.Meta.Name, token, cmp.Or(claim.Meta.Annotations[TurnAnnotation], "0")}
}

func (t Ticket) String() string { return t.Namespace + "_" + t.Claim + "_" + t.Token + "_" + t.Turn }

// ParseTicket is for a client of this namespace.
func ParseTicket(text, namespace string) (Ticket, error) {
	parts := ticketText.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case parts == nil || CheckNamespace(parts[1]) != nil || !isObjectName(parts[2]):
		return Ticket{}, errors.New("that is not the text of a hold, NAMESPACE_CLAIM_TOKEN_TURN: pass on what HandOver gave")
	case parts[1] != namespace:
		return Ticket{}, fmt.Errorf("that hold has its claim in namespace %s, not %s: use a client of that namespace",
			parts[1], namespace)
	}
	return Ticket{parts[1], parts[2], parts[3], parts[4]}, nil
}
