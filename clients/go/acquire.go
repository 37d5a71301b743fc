package dlock

import (
	"cmp"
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
	var earlier []*api.Claim
	for i, turn := range turns {
		if i > 0 && turn.spec.WaitTimeout.IsSet() {
			turn.spec.WaitTimeout = shortened(turn.spec.WaitTimeout, clock.Now()-began)
		}
		own := all.guard
		if len(turns) > 1 {
			own = newGuard()
		}
		story := &story{observe: c.observe}
		story.waiting(&turn.spec, c.namespace)
		var hold *Hold
		var failure *contender.Error
		if wait.Err() == nil {
			hold, failure = await(wait, c.engine.Start(turn.spec.After(earlier), story.onEnd(own, all.guard)), story, own)
		}
		if hold != nil && own != all.guard {
			hold.isOneOfSeveral, all.guard.members = true, append(all.guard.members, hold.member)
		}
		switch loss := all.guard.err(); {
		case hold == nil && ctx.Err() != nil:
			story.failed(nil)
			err = interrupted(ctx, "did not get the lock "+turn.spec.Lock)
		case loss != nil && c.engine.IsClosed():
			err = exported(engine.ClientClosed(turn.spec.Lock))
		default:
			err = cmp.Or(loss, exported(failure))
		}
		if err != nil {
			story.failed(err)
			// No work has begun, so even a hold whose time has run out is released and not abandoned.
			all.guard.part(contender.Parting{Word: contender.Release}, all.guard.err() != nil)
			return nil, err
		}
		all.each[turn.place], earlier = hold, append(earlier, hold.member.claim)
	}
	return all, nil
}

// await gives neither a hold nor a failure if ctx ended first.
func await(ctx context.Context, acquisition *engine.Acquisition, story *story, own *guard) (*Hold, *contender.Error) {
	claim, failure := acquisition.Await(ctx)
	if claim == nil {
		return nil, failure
	}
	own.members = []member{{acquisition, claim, story}}
	story.granted(claim.Token())
	return &Hold{guard: own, member: own.members[0], extending: make(chan struct{}, 1)}, nil
}

func shortened(limit api.Span, by time.Duration) api.Span {
	left, _ := api.NewSpan(max(limit.Length-by, 0))
	return left
}
