package dlock

import (
	"context"
	"sync"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// HandOver gives a text with which one [Client.TakeOver], in any process and language, goes on with this hold. It makes
// no request. Renewals stop, so the text must be used before the TTL ends. This hold turns invalid, and a later call
// that would end it does nothing and gives nil.
//
// A hold that is lost is ended as by Release, and gives [ErrLost]. One of several [Holds] gives [ErrInvalid], and goes on.
func (h *Hold) HandOver() (string, error) {
	if h.isOneOfSeveral {
		return "", invalid("the lock %s is held with others, and only a lone hold can be handed over: acquire it by itself",
			h.member.claim.Spec.Lock)
	}
	if err := h.guard.outcomeOf(contender.Detach, ""); err != nil {
		return "", err
	}
	return api.TicketOf(h.member.claim).String(), nil
}

// TakeOver goes on with the hold of a text from [Hold.HandOver], with the same token. The client must be of the
// namespace of the one that handed it over. It returns once it has renewed the hold.
//
// A text works once: a second use gives [ErrLost] with the reason TakenOver, or Gone once the claim has been deleted.
// If ctx ends first, the claim stays until its TTL ends, and the text may be spent.
func (c *Client) TakeOver(ctx context.Context, text string) (*Hold, error) {
	ticket, err := api.ParseTicket(text, c.namespace)
	if err != nil {
		return nil, invalid("%s", err)
	}
	own, story := newGuard(), &story{observe: c.observe}
	var first sync.Once
	see := func(claim *api.Claim) { first.Do(func() { story.waiting(&claim.Spec, c.namespace) }) }
	hold, failure := await(ctx, c.engine.TakeOver(ctx, ticket, see, story.onEnd(own)), story, own)
	if hold != nil {
		return hold, nil
	}
	story.failed(exported(failure))
	if failure == nil {
		return nil, interrupted(ctx, "did not take over the claim "+ticket.Claim)
	}
	return nil, exported(failure)
}
