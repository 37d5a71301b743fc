// Package dlock takes distributed locks that the dlock operator grants in a Kubernetes cluster.
//
//	client, err := dlock.New()
//	...
//	defer client.Close()
//	err = client.Run(ctx, "order:42", func(ctx context.Context, hold *dlock.Hold) error {
//		return save(ctx, order, hold.Token())
//	}, dlock.WithTTL(30*time.Second))
//
// Unlike a lock in memory, such a lock can be lost while the work runs: it may be revoked, or its renewals may stop
// getting through. The work's context then ends. A process can also stall between a check and a write, so what must
// never take a stale write has to check [Hold.Token].
//
// All types are safe for use by several goroutines.
package dlock
