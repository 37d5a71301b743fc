package dlock_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	dlock "dlock.dev/client"
)

func succeed(context.Context, *dlock.Hold) error { return nil }

func TestRunReturnsTheErrorOfTheWorkAndReleases(t *testing.T) {
	ctx, client, lock := begin(t)
	type key struct{}
	var kept *dlock.Hold
	err := client.Run(context.WithValue(ctx, key{}, "value"), lock, func(ctx context.Context, hold *dlock.Hold) error {
		equal(t, ctx.Value(key{}), "value")
		succeeds(t, hold.Err())
		kept = hold
		return errWork
	})
	equal(t, err, errWork)
	fails(t, kept.Err(), dlock.ErrLost, "released")
	hasNoClaims(t, lock)
}

func TestRunKeepsTheLockUntilCancelledWorkHasReturned(t *testing.T) {
	ctx, client, lock := begin(t)
	outer, cancel := context.WithCancel(ctx)
	defer cancel()
	err := client.Run(outer, lock, func(inner context.Context, hold *dlock.Hold) error {
		cancel()
		equal(t, awaitEnd(t, inner), context.Canceled)
		_, err := client.Acquire(ctx, lock, dlock.NoWait())
		fails(t, err, dlock.ErrBusy, lock)
		succeeds(t, hold.Err())
		return inner.Err()
	})
	equal(t, err, context.Canceled)
	hasNoClaims(t, lock)
}

func TestRunReportsALossWhateverTheWorkReturns(t *testing.T) {
	ctx, client, lock := begin(t)
	for _, returned := range []error{nil, errWork, fmt.Errorf("saving: %w", context.Canceled)} {
		err := client.Run(ctx, lock, func(ctx context.Context, hold *dlock.Hold) error {
			revoke(t, hold)
			equal(t, awaitEnd(t, ctx), hold.Err())
			return returned
		}, dlock.Once("v7"))
		equal(t, fails(t, err, dlock.ErrLost, "maintenance").Reason, "Revoked")
		equal(t, errors.Is(err, errWork), returned == errWork)
		equal(t, errors.Is(err, context.Canceled), false)
	}
	losesItsClaims(t, lock)
}

func TestRunAbandonsAfterAPanicOrTheEndOfItsGoroutine(t *testing.T) {
	ctx, client, _ := begin(t)
	for want, leave := range map[any]func(){errWork: func() { panic(errWork) }, nil: runtime.Goexit} {
		lock, recovered := newLock(), make(chan any)
		go func() {
			defer func() { recovered <- recover() }()
			err := client.Run(ctx, lock, func(context.Context, *dlock.Hold) error { leave(); return nil })
			t.Errorf("Run returned %v", err)
		}()
		equal(t, <-recovered, want)
		equal(t, claims(t, lock, ".spec.abandon"), "the holder panicked")
	}
}

func TestWorkMayEndItsOwnHold(t *testing.T) {
	ctx, client, lock := begin(t)
	succeeds(t, client.Run(ctx, lock, func(ctx context.Context, hold *dlock.Hold) error {
		defer awaitEnd(t, ctx)
		return hold.MarkDone()
	}, dlock.Once("v7")))

	lock = newLock()
	equal(t, client.Run(ctx, lock, func(_ context.Context, hold *dlock.Hold) error {
		succeeds(t, hold.Abandon("half done"))
		return errWork
	}), errWork)
	equal(t, claims(t, lock, ".spec.abandon"), "half done")
}

func TestRunRecordsAKeyOnlyForWorkThatSucceededUndisturbed(t *testing.T) {
	ctx, client, lock := begin(t)
	once := dlock.Once("v7")
	equal(t, client.Run(ctx, lock, func(context.Context, *dlock.Hold) error { return errWork }, once), errWork)

	stopping, cancel := context.WithCancel(ctx)
	defer cancel()
	err := client.Run(stopping, lock, func(context.Context, *dlock.Hold) error { cancel(); return nil }, once)
	fails(t, err, context.Canceled, "not recorded")

	succeeds(t, client.Run(ctx, lock, succeed, once, dlock.WithHolder("alice")))
	err = client.Run(ctx, lock, func(context.Context, *dlock.Hold) error { return errWork }, once)
	done := fails(t, err, dlock.ErrAlreadyDone, "v7")
	equal(t, done.Holder, "alice")
	equal(t, done.DoneAt.IsZero(), false)
}

// lagging has ended, and its children have yet to hear of it, as for a moment during any cancellation.
type lagging struct {
	context.Context
	err      error
	deadline time.Time
}

func (c *lagging) Err() error                  { return c.err }
func (c *lagging) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

func TestRunRecordsNoKeyIfTheWorkSawTheEndOfTheCallersContextFirst(t *testing.T) {
	ctx, client, lock := begin(t)
	for kind, end := range map[error]func(*lagging){
		context.Canceled:         func(c *lagging) { c.err = context.Canceled },
		context.DeadlineExceeded: func(c *lagging) { c.deadline = time.Now() },
	} {
		outer := &lagging{Context: context.WithoutCancel(ctx)}
		err := client.Run(outer, lock, func(context.Context, *dlock.Hold) error { end(outer); return nil }, dlock.Once("v7"))
		fails(t, err, kind, "not recorded")
	}
	succeeds(t, client.Run(ctx, lock, succeed, dlock.Once("v7")))
}

func TestRunAllStopsWhenAnyLockIsLost(t *testing.T) {
	ctx, client, lock := begin(t)
	requests := []dlock.Request{dlock.Lock(lock+"-b", dlock.WithNote("own")), dlock.Lock(lock + "-a")}
	err := client.RunAll(ctx, requests, func(ctx context.Context, holds *dlock.Holds) error {
		b, a := holds.Each()[0], holds.Each()[1]
		equal(t, claims(t, lock+"-b", "['metadata.name', 'spec.note']"), b.Claim()+" own")
		equal(t, claims(t, lock+"-a", "['metadata.name', 'spec.note']"), a.Claim()+" common")
		revoke(t, a)
		equal(t, awaitEnd(t, ctx), holds.Err())
		succeeds(t, b.Err())
		return nil
	}, dlock.WithNote("common"))
	fails(t, err, dlock.ErrLost, lock+"-a")
	losesItsClaims(t, lock+"-a")
	losesItsClaims(t, lock+"-b")
}
