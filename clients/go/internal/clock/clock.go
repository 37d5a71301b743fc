// Package clock is the clock of a holder's deadline. Unlike Go's timers, it counts the time that the machine is
// suspended.
package clock

import (
	"context"
	"time"
)

var start = time.Now()

// Lead is how far Now is ahead of Go's timers. It grows with each suspension.
func Lead() time.Duration { return Now() - time.Since(start) }

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
