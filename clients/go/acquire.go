package dlock

import (
	"context"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/engine"
)

// Acquire waits in line for a lock, which is made if it is missing. The name is any text of up to 512 bytes without
// control characters, such as "db" or "/data/a.csv". End the hold in every case, also after a loss.
//
// The context limits only the wait. If it ends first, the error wraps its error, and no claim is left: Acquire waits
// about 5 s at most for that clean-up, so that the program may exit at once.
func (c *Client) Acquire(ctx context.Context, lock string, options ...Option) (*Hold, error) {
	holds, err := c.AcquireAll(ctx, []Request{{lock: lock}}, options...)
	if err != nil {
		return nil, err
	}
	return holds.each[0], nil
}

// AcquireAll takes several locks, and gives one guard for all. The options apply to each lock, before its own.
// Every time-out counts from this call. A group of [Supersede] goes to the first lock that queues with it, and the
// whole request can be superseded until it has them all.
//
// The locks are taken one by one, in the order of namespace and then object name, as by every dlock client. So such
// calls cannot deadlock, however they list their locks. After an error none is kept. A lock that is lost during the
// wait for a later one is [ErrLost]. An empty list, or a lock that is named twice, is [ErrInvalid].
func (c *Client) AcquireAll(ctx context.Context, requests []Request, options ...Option) (*Holds, error) {
	turns, err := inOrder(requests, c.namespace, options)
	if err != nil {
		return nil, err
	}
	all := &Holds{guard: newGuard(), each: make([]*Hold, len(turns))}
	wait, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(all.guard.ctx, stopWaiting)()

	began := clock.Now()
	for i, turn := range turns {
		if i > 0 && turn.spec.WaitTimeout.IsSet() {
			turn.spec.WaitTimeout = shortened(turn.spec.WaitTimeout, clock.Now()-began)
		}
		hold, failure := c.take(wait, turn.spec, all.guard)
		all.each[turn.place] = hold
		switch loss := all.guard.err(); {
		case hold == nil && ctx.Err() != nil:
			err = interrupted(ctx, "did not get the lock "+turn.spec.Lock)
		case loss != nil && c.engine.IsClosed():
			err = exported(engine.ClientClosed(turn.spec.Lock))
		case loss != nil:
			err = loss
		default:
			err = exported(failure)
		}
		if err != nil {
			all.guard.giveBack()
			return nil, err
		}
	}
	return all, nil
}

// take adds a lock to those of the guard. It gives neither a hold nor a failure if ctx ended first.
func (c *Client) take(ctx context.Context, spec api.Spec, all *guard) (*Hold, *contender.Error) {
	if ctx.Err() != nil {
		return nil, nil
	}
	var earlier []*api.Claim
	for _, held := range all.members {
		earlier = append(earlier, held.claim)
	}
	own := newGuard()
	acquisition := c.engine.Start(spec.After(earlier), func(loss *contender.Error) {
		cause := exported(loss)
		own.lose(cause)
		all.lose(cause)
	})
	claim, failure := acquisition.Await(ctx)
	if claim == nil {
		return nil, failure
	}
	own.members = []member{{acquisition, claim}}
	all.members = append(all.members, own.members...)
	return &Hold{guard: own, member: own.members[0], extending: make(chan struct{}, 1)}, nil
}

func shortened(limit api.Span, by time.Duration) api.Span {
	left, _ := api.NewSpan(max(limit.Length-by, 0))
	return left
}
