package dlock_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	dlock "dlock.dev/client"
)

// goroutines counts those whose stack has any of these words. Tests that use it cannot be parallel.
func goroutines(words ...string) (count int) {
	stacks := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		for _, word := range words {
			if strings.Contains(stack, word) {
				count++
				break
			}
		}
	}
	return count
}

const ownCode = "dlock.dev/client/internal"

func TestCloseWithdrawsWaitersKeepsHoldsAndLeavesNoGoroutine(t *testing.T) {
	ctx, client, lock := limited(t), newClient(t), newLock()
	hold := acquire(t, client, lock, dlock.NoExpiry())
	waiter := enqueue(ctx, t, client, lock)
	hasStopped := func() bool { return goroutines(ownCode, "net/http.") == 0 }
	equal(t, hasStopped(), false)

	succeeds(t, client.Close())
	equal(t, fails(t, context.Cause(hold.Context()), dlock.ErrLost, "closed").Reason, "ClientClosed")
	fails(t, <-waiter, dlock.ErrClosed, lock)
	fails(t, client.Run(ctx, lock, succeed), dlock.ErrClosed, lock)
	eventually(t, "its goroutines have ended", hasStopped)
	equal(t, claims(t, lock, "['metadata.name', 'status.phase']"), hold.Claim()+" Held")

	equal(t, hold.Release(), hold.Err())
	losesItsClaims(t, lock)
	eventually(t, "the release has left none either", hasStopped)
}

func TestCloseStopsRunWhichThenReleases(t *testing.T) {
	ctx, client, lock := begin(t)
	err := client.Run(ctx, lock, func(ctx context.Context, _ *dlock.Hold) error {
		client.Close()
		return awaitEnd(t, ctx)
	})
	fails(t, err, dlock.ErrLost, "closed")
	losesItsClaims(t, lock)
}

func TestCloseGivesBackTheLocksOfAnUnfinishedAcquireAll(t *testing.T) {
	ctx, client, lock := begin(t)
	rival := acquire(t, newClient(t), lock+"-b")
	ended := make(chan error)
	go func() {
		_, err := client.AcquireAll(ctx, []dlock.Request{dlock.Lock(lock + "-a"), dlock.Lock(lock + "-b")})
		ended <- err
	}()
	awaitWaiter(t, lock+"-b")
	client.Close()
	fails(t, <-ended, dlock.ErrClosed, lock)
	losesItsClaims(t, lock+"-a")
	equal(t, claims(t, lock+"-b", ".metadata.name"), rival.Claim())
}

func TestAHoldTakesNoGoroutine(t *testing.T) {
	client, lock := newClient(t), newLock()
	var requests []dlock.Request
	for i := range 20 {
		requests = append(requests, dlock.Lock(fmt.Sprint(lock, i)))
	}
	holds, err := client.AcquireAll(limited(t), requests, dlock.NoExpiry())
	succeeds(t, err)
	eventually(t, "only the watch and its clock are left", func() bool { return goroutines(ownCode) == 2 })
	succeeds(t, holds.Release())
}
