//go:build linux || darwin

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now is the time since boot.
func Now() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(countsSuspension, &now); err != nil {
		panic("dlock: cannot read the clock: " + err.Error())
	}
	return time.Duration(now.Nano())
}
