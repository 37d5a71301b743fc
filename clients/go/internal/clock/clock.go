// Package clock is the clock of a holder's deadline. Unlike Go's timers, it counts the time that the machine is
// suspended.
package clock

import "time"

var start = time.Now()

// Lead is how far Now is ahead of Go's timers. It grows with each suspension.
func Lead() time.Duration { return Now() - time.Since(start) }
