package dlock_test

import (
	"context"
	"testing"

	dlock "dlock.dev/client"
)

func TestInspectShowsTheHolderAtOnceAndThenTheQueue(t *testing.T) {
	ctx, client, lock := begin(t)
	lock += `: a,b=c\d`
	inspect := func() *dlock.Report {
		report, err := client.Inspect(ctx, lock)
		succeeds(t, err)
		return report
	}
	equal(t, inspect(), nil)

	hold := acquire(t, client, lock, dlock.WithHolder("alice"), dlock.WithNote("why"))
	report := inspect()
	equal(t, report.Lock+" "+report.Phase, lock+" Held")
	equal(t, report.Holders[0].Token, hold.Token())
	equal(t, report.Holders[0].Claimant, dlock.Claimant{
		Claim: hold.Claim(), Namespace: client.Namespace(), Holder: "alice", Note: "why", Mode: "Exclusive", Permits: 1,
	})

	for priority := range 2 {
		go client.Acquire(ctx, lock, dlock.WithPriority(int32(priority)))
		eventually(t, "it waits", func() bool { return len(inspect().Queue) == priority+1 })
	}
	equal(t, inspect().Queue[0].Priority, 1)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := client.Inspect(cancelled, lock)
	fails(t, err, context.Canceled, lock)
}
