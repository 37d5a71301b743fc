package dlock_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	dlock "dlock.dev/client"
)

func TestOnlyTheFirstEndCounts(t *testing.T) {
	_, client, lock := begin(t)
	first := acquire(t, client, lock, dlock.Once("v7"))
	released := make(chan error)
	for range 4 {
		go func() { released <- first.Release() }()
	}
	for range 4 {
		succeeds(t, <-released)
	}
	fails(t, first.Err(), dlock.ErrLost, "released")
	equal(t, context.Cause(first.Context()), first.Err())
	fails(t, first.MarkDone(), dlock.ErrLost, "released")
	fails(t, first.Abandon("too late"), dlock.ErrLost, "released")
	fails(t, first.ExtendTTL(limited(t), time.Hour), dlock.ErrLost, "released")

	second := acquire(t, client, lock, dlock.Once("v7"))
	succeeds(t, first.Release())
	equal(t, claims(t, lock, ".metadata.name"), second.Claim())
	succeeds(t, errors.Join(second.MarkDone(), second.MarkDone(), second.Release()))
}

func TestAHoldOutlivesTheContextOfItsWait(t *testing.T) {
	ctx, client, lock := begin(t)
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	hold, err := client.Acquire(wait, lock, dlock.WithTTL(10*time.Minute))
	succeeds(t, err)
	cancel()
	fails(t, hold.ExtendTTL(wait, 2*time.Hour), context.Canceled, hold.Claim())

	extended := make(chan error)
	for range 3 {
		go func() { extended <- hold.ExtendTTL(ctx, time.Hour) }()
	}
	succeeds(t, errors.Join(<-extended, <-extended, <-extended, hold.Context().Err()))
	if left, expires := hold.ValidFor(); !expires || left < 50*time.Minute || left > time.Hour {
		t.Fatalf("it is valid for %v, %v", left, expires)
	}
	succeeds(t, hold.Release())
}

func TestAnEndedWaitGivesTheErrorAndTheCauseOfItsContext(t *testing.T) {
	ctx, client, lock := begin(t)
	hold := acquire(t, client, lock, dlock.WithHolder("alice"))
	_, err := client.Acquire(ctx, lock, dlock.WithTimeout(time.Hour), dlock.NoWait())
	busy := fails(t, err, dlock.ErrBusy, lock)
	equal(t, busy.Holder+" "+busy.Reason, "alice Busy")

	wait, cancel := context.WithCancelCause(ctx)
	ended := enqueue(wait, t, client, lock)
	cancel(errWork)
	err = <-ended
	fails(t, err, context.Canceled, lock)
	fails(t, err, errWork, lock)
	equal(t, claims(t, lock, ".metadata.name"), hold.Claim())

	wait, stop := context.WithTimeout(ctx, 0)
	defer stop()
	_, err = client.Acquire(wait, lock)
	fails(t, err, context.DeadlineExceeded, lock)
}

func TestAGrantThatRacesWithTheCancellationIsGivenBack(t *testing.T) {
	ctx, _, lock := begin(t)
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	// The first patch acknowledges the grant, so the lock is taken and the caller does not know yet.
	client := newClient(t, tapped(func(request *http.Request) {
		if request.Method == http.MethodPatch {
			cancel()
		}
	}))
	_, err := client.Acquire(wait, lock, dlock.NoExpiry())
	fails(t, err, context.Canceled, lock)
	losesItsClaims(t, lock)
}

func TestEndingALostHoldDoesNotWaitForTheCluster(t *testing.T) {
	t.Parallel()
	way, cut := cuttable(t)
	client := newClient(t, way)
	revoked, overdue := acquire(t, client, newLock()), acquire(t, client, newLock(), dlock.WithTTL(2*time.Second))
	revoke(t, revoked)
	awaitEnd(t, revoked.Context())
	cut()
	awaitEnd(t, overdue.Context())
	for hold, limit := range map[*dlock.Hold]time.Duration{revoked: 2 * time.Second, overdue: 400 * time.Millisecond} {
		began := time.Now()
		equal(t, hold.Release(), hold.Err())
		if took := time.Since(began); took > limit {
			t.Errorf("it took %v after: %v", took, hold.Err())
		}
	}
}
