package dlock_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	dlock "dlock.dev/client"
)

func handOver(t *testing.T, hold *dlock.Hold) string {
	t.Helper()
	text, err := hold.HandOver()
	succeeds(t, err)
	return text
}

func TestRunLeavesAHoldThatWasHandedOverAlone(t *testing.T) {
	ctx, client, lock := begin(t)
	var text string
	var first *dlock.Hold
	succeeds(t, client.Run(ctx, lock, func(ctx context.Context, hold *dlock.Hold) error {
		first, text = hold, handOver(t, hold)
		equal(t, fails(t, awaitEnd(t, ctx), dlock.ErrLost, "handed over").Reason, "HandedOver")
		return nil
	}, dlock.Once("v7")))
	succeeds(t, errors.Join(first.Release(), first.Abandon("late"), first.MarkDone()))
	fails(t, first.ExtendTTL(ctx, patience), dlock.ErrLost, "handed over")

	second, err := newClient(t).TakeOver(ctx, text+"\n")
	succeeds(t, err)
	equal(t, second.Token(), first.Token())
	succeeds(t, second.MarkDone())
	_, err = second.HandOver()
	fails(t, err, dlock.ErrLost, lock)
	fails(t, client.Run(ctx, lock, succeed, dlock.Once("v7")), dlock.ErrAlreadyDone, "v7")
}

func TestATextWorksOnceEvenOnOneClient(t *testing.T) {
	ctx, client, lock := begin(t)
	hold, other := acquire(t, client, lock), newClient(t)
	for _, taker := range []*dlock.Client{client, other, client} {
		text, taken := handOver(t, hold), make(chan *dlock.Hold)
		for range 4 {
			go func() {
				hold, err := taker.TakeOver(ctx, text)
				if refusal := (*dlock.Error)(nil); err != nil && !(errors.As(err, &refusal) && refusal.Reason == "TakenOver") {
					t.Error(err)
				}
				taken <- hold
			}()
		}
		winners := map[*dlock.Hold]bool{<-taken: true, <-taken: true, <-taken: true, <-taken: true}
		delete(winners, nil)
		equal(t, len(winners), 1)
		for hold = range winners {
			succeeds(t, hold.Err())
		}
	}
	// The losers have left the winner its place on the watch.
	revoke(t, hold)
	fails(t, awaitEnd(t, hold.Context()), dlock.ErrLost, "maintenance")
	_, err := hold.HandOver()
	equal(t, err, hold.Err())
	losesItsClaims(t, lock)
}

func TestACancelledTakeOverLeavesTheClaim(t *testing.T) {
	ctx, client, lock := begin(t)
	hold := acquire(t, client, lock, dlock.NoExpiry())
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	patches := 0
	// The second patch is the first renewal.
	taker := newClient(t, tapped(func(request *http.Request) {
		if request.Method == http.MethodPatch {
			if patches++; patches == 2 {
				cancel()
			}
		}
	}))
	_, err := taker.TakeOver(wait, handOver(t, hold))
	fails(t, err, context.Canceled, hold.Claim())
	succeeds(t, taker.Close())
	equal(t, claims(t, lock, ".status.phase"), "Held")
	_, err = taker.TakeOver(ctx, handOver(t, hold))
	fails(t, err, dlock.ErrClosed, hold.Claim())
}

func TestOnlyALoneHoldCanBeHandedOver(t *testing.T) {
	ctx, client, lock := begin(t)
	holds, err := client.AcquireAll(ctx, []dlock.Request{dlock.Lock(lock + "-a"), dlock.Lock(lock + "-b")})
	succeeds(t, err)
	_, err = holds.Each()[0].HandOver()
	fails(t, err, dlock.ErrInvalid, "held with others")
	succeeds(t, holds.Release())

	succeeds(t, client.RunAll(ctx, []dlock.Request{dlock.Lock(lock)}, func(_ context.Context, holds *dlock.Holds) error {
		_, err := holds.Each()[0].HandOver()
		return err
	}))
	equal(t, claims(t, lock, ".status.phase"), "Held")
}
