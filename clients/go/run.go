package dlock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"dlock.dev/client/internal/contender"
)

// Run acquires the lock as [Client.Acquire] does, calls work, and releases it. The work's context ends with ctx, and
// when the lock is lost; its [context.Cause] is then the loss. In both cases Run keeps the claim until work returns.
// If work panics, the claim is abandoned.
//
// It returns the error of acquiring, or else that of work. If the hold ended before the work did, the error is
// [ErrLost] even if work returned nil, and wraps any error of work but a cancellation.
// A release that fails after the work ended in time is only logged, with [log/slog], since an error would have the
// caller repeat work that succeeded.
//
// With [Once], the key is recorded if work returns nil before its context ends. Work that was told to stop may have
// left a part undone, so a later nil records nothing, and Run returns why the context ended.
func (c *Client) Run(
	ctx context.Context, lock string, work func(context.Context, *Hold) error, options ...Option,
) error {
	hold, err := c.Acquire(ctx, lock, options...)
	if err != nil {
		return err
	}
	return hold.guard.run(ctx, func(ctx context.Context) error { return work(ctx, hold) })
}

// RunAll is [Client.Run] under several locks, which it takes as [Client.AcquireAll] does.
func (c *Client) RunAll(
	ctx context.Context, requests []Request, work func(context.Context, *Holds) error, options ...Option,
) error {
	holds, err := c.AcquireAll(ctx, requests, options...)
	if err != nil {
		return err
	}
	return holds.guard.run(ctx, func(ctx context.Context) error { return work(ctx, holds) })
}

func (g *guard) run(outer context.Context, work func(context.Context) error) error {
	// This counts only if work panics or ends its goroutine.
	defer g.end(contender.Abandon, "the holder panicked")
	ctx, stop := context.WithCancelCause(outer)
	defer stop(nil)
	defer context.AfterFunc(g.ctx, func() { stop(context.Cause(g.ctx)) })()

	err := work(ctx)
	word := contender.Release
	var unrecorded error
	if err == nil && g.hasKey() {
		if unrecorded = toldToStop(outer); unrecorded == nil {
			word = contender.Done
		}
	}
	hadEnded := g.err() != nil
	ended := g.end(word, "")

	switch loss := ended.lossInRun(); {
	case loss == nil && unrecorded != nil && !hadEnded:
		return unrecorded
	case loss == nil:
		return err
	case err == nil || err == context.Canceled:
		return loss
	case errors.Is(err, loss):
		return err
	case errors.Is(err, context.Canceled):
		// A caller that ignores cancellations must not miss the loss.
		return fmt.Errorf("%w (the work returned: %v)", loss, err)
	default:
		return fmt.Errorf("%w (the work returned: %w)", loss, err)
	}
}

// toldToStop asks the caller's own context and the clock, since the work may see either before its context ends.
func toldToStop(ctx context.Context) error {
	const what = "the work was told to stop, so its key is not recorded"
	if ctx.Err() != nil {
		return interrupted(ctx, what)
	}
	if deadline, isSet := ctx.Deadline(); isSet && !time.Now().Before(deadline) {
		return fmt.Errorf("%s: %w", what, context.DeadlineExceeded)
	}
	return nil
}

// lossInRun gives what may have cut the work short, and logs any other failure.
func (e ending) lossInRun() error {
	switch {
	case e.loss != nil || e.failure == nil:
	case e.word == contender.Done:
		slog.Warn("dlock: the work succeeded, but its key may not be recorded", "error", e.failure.Message)
	case e.failure.Reason == contender.Gone:
		// The claim was deleted unseen, so another holder may have run beside the work.
		return exported(e.failure)
	default:
		slog.Warn("dlock: the work ended in time, but the release failed", "error", e.failure.Message)
	}
	return e.loss
}
