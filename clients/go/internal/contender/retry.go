package contender

import "time"

const (
	firstPause      = 20 * time.Millisecond
	shortestTimeout = 500 * time.Millisecond
	longestTimeout  = 30 * time.Second
	// firstContactPatience is for a server that has never answered and takes no connection.
	firstContactPatience = time.Second
)

// Backoff gives pauses that double.
type Backoff struct {
	Jitter uint8
	count  int
}

func (b *Backoff) Next(longest time.Duration) time.Duration {
	pause := min(firstPause<<b.count, longest/2)
	b.count = min(b.count+1, 16)
	return pause + pause*time.Duration(b.Jitter)/256
}

func (b *Backoff) Reset() { b.count = 0 }

// Retry plans attempts at a request, one at a time and for a limited time.
type Retry struct {
	began          Moment
	patience       time.Duration
	denialPatience time.Duration
	isFirstContact bool
	backoff        Backoff
	// NextAt is never while an attempt is under way.
	NextAt Moment
}

// NewRetry takes a denial as final.
func NewRetry(now Moment, patience time.Duration, jitter uint8) Retry {
	return Retry{began: now, patience: patience, backoff: Backoff{Jitter: jitter}, NextAt: now}
}

// retryThroughDenials is for the end of a claim: a restarting API server denies everything for a while.
func retryThroughDenials(now Moment, patience time.Duration, jitter uint8) Retry {
	r := NewRetry(now, patience, jitter)
	r.denialPatience = patience
	return r
}

// Begin starts the attempt that is due, and gives its time-out. Those grow, in case the server is only slow.
func (r *Retry) Begin(now Moment) time.Duration {
	r.NextAt = never
	return clamp(r.end()-now, shortestTimeout, min(Attempt+now-r.began, longestTimeout))
}

func (r *Retry) pause(now Moment, least time.Duration) {
	r.NextAt = now + least + r.backoff.Next(min(r.patience, 2*Patience)/8)
}

// AfterFailure plans another attempt after a pause, or reports that there is to be none.
func (r *Retry) AfterFailure(failure *Failure, now Moment) bool {
	r.isFirstContact = failure.IsFirstContact
	end := r.end()
	switch {
	case failure.Kind == Rejected:
		return false
	case failure.Kind == Denied:
		end = r.began + r.denialPatience
	case failure.Kind == Unserved && failure.IsFirstContact:
		end = r.began + firstContactPatience
	}
	if r.pause(now, failure.RetryAfter); r.NextAt >= end {
		r.NextAt = never
	}
	return r.NextAt != never
}

func (r *Retry) end() Moment {
	if r.isFirstContact {
		return r.began + min(r.patience, Patience)
	}
	return r.began + r.patience
}
