package kube

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// TakeOver spends the ticket, and brings its claim under this client's watch. It shows each read of the claim to see.
func (c *Cluster) TakeOver(
	ctx context.Context, ticket api.Ticket, see func(*api.Claim),
) (claim *api.Claim, err *contender.Error) {
	turn := fmt.Sprintf("%08x", rand.Uint32())
	refuse := func(loss *contender.Error) *contender.Failure {
		return &contender.Failure{Kind: contender.Rejected, Error: loss}
	}
	gone := refuse(contender.Errorf(contender.Lost,
		"the hold of the claim %s has ended: acquire the lock again", ticket.Claim).Because(contender.Gone))

	err = repeat(ctx, func(timeout time.Duration) *contender.Failure {
		reply := c.read(ctx, ticket.Claim, timeout)
		if claim = reply.Claim; claim == nil {
			return cmp.Or(reply.Failure, gone)
		}
		see(claim)
		switch present, loss := api.TicketOf(claim), contender.LossOf(claim); {
		case claim.Status.Token == nil || present.Token != ticket.Token:
			return gone
		case loss != nil:
			return refuse(loss)
		case present.Turn == turn:
			// An earlier attempt has landed.
			return nil
		case present.Turn != ticket.Turn:
			return refuse(contender.Loss(claim, "TakenOver", "its hold was taken over already, and a text works once"))
		}
		metadata := sameVersion(claim)
		metadata["annotations"], metadata["labels"] = object{api.TurnAnnotation: turn}, object{clientLabel: c.clientID}
		patch := request{http.MethodPatch, pathTo(c.Namespace, claims, ticket.Claim), writeQuery, object{"metadata": metadata}}
		claim = &api.Claim{}
		failed := c.fetch(ctx, patch, timeout, claim)
		if failed != nil && failed.refusal.saysAbsent(claims, ticket.Claim) {
			return gone
		}
		return c.failure(failed)
	})
	return claim, err
}
