package contender

import (
	"time"

	"dlock.dev/client/internal/api"
)

// Moment is a reading of the client's own clock, from any origin.
type Moment = time.Duration

const (
	// never is later than every moment: a timer that is not set.
	never = api.Never
	// notYet is earlier than every moment: something that has not happened.
	notYet Moment = -1
)

// after adds without overflowing never.
func after(moment Moment, length time.Duration) Moment {
	if moment == never || length == never {
		return never
	}
	return moment + length
}

// nextTimer is the first of these that still runs.
func nextTimer(now Moment, timers ...Moment) Moment {
	first := never
	for _, timer := range timers {
		if timer > now {
			first = min(first, timer)
		}
	}
	return first
}

func clamp(length, least, most time.Duration) time.Duration { return min(max(length, least), most) }
