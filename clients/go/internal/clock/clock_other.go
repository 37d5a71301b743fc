//go:build !linux && !darwin

package clock

import "time"

// Now is the time since the process began, on Go's monotonic clock.
func Now() time.Duration { return time.Since(start) }
