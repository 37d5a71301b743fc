package kube

import (
	"context"
	"math/rand/v2"
	"time"

	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
)

func Jitter() uint8 { return uint8(rand.N(256)) }

// repeat makes attempts for as long as a caller is kept waiting, or until ctx ends, and gives the last failure.
func repeat(ctx context.Context, attempt func(timeout time.Duration) *contender.Failure) *contender.Error {
	for retry := contender.NewRetry(clock.Now(), contender.Patience, Jitter()); ; {
		failure := attempt(retry.Begin(clock.Now()))
		if failure == nil {
			return nil
		}
		if !retry.AfterFailure(failure, clock.Now()) || !clock.Sleep(ctx, retry.NextAt-clock.Now()) {
			return failure.Error
		}
	}
}
