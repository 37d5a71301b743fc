package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/kube"
)

const (
	// The server ends each watch after watchLifetime, which bounds a stall that no write reveals.
	watchLifetime = time.Minute
	// A watch that owes an event and has been silent this long is taken for stalled.
	silence = time.Second
	// A watch younger than settlingTime may only be slow to start. That doubles while replacing does not help.
	settlingTime = 2500 * time.Millisecond
	longestPause = 2 * time.Second
	// readSpacing lies between the reads that stand in for the watch, however many claims wait on it.
	readSpacing = 100 * time.Millisecond
)

// feed is the one watch on all the claims of a client.
type feed struct {
	engine *Engine

	mu sync.Mutex
	// replace ends the present watch, which may be done from the time settled on.
	replace  func()
	settled  contender.Moment
	heard    contender.Moment
	lastRead contender.Moment
}

// notice is what the feed tells a task. With no claim and no denial, the watch began again, and a claim that it does
// not show soon may have been deleted meanwhile.
type notice struct {
	claim     *api.Claim
	isDeleted bool
	denial    *contender.Error
}

func (f *feed) run(ctx context.Context, isNeeded func() bool) {
	backoff, settling := contender.Backoff{Jitter: kube.Jitter()}, settlingTime
	for resumes := false; ; resumes = true {
		opened := clock.Now()
		watch, replace := context.WithCancel(ctx)
		f.mu.Lock()
		f.replace, f.settled = replace, opened+settling+f.engine.cluster.Slack()
		f.mu.Unlock()

		retryAfter := f.follow(watch, resumes)
		if wasReplaced := watch.Err() != nil; wasReplaced {
			f.engine.cluster.SuspectPool()
			settling = min(2*settling, watchLifetime)
		} else {
			settling = settlingTime
		}
		replace()
		if clock.Now() > opened+settlingTime {
			backoff.Reset()
		}
		if !clock.Sleep(ctx, retryAfter+backoff.Next(longestPause)) || !isNeeded() {
			return
		}
	}
}

// follow passes on one watch to its end, and gives how long the server asks to be left alone.
func (f *feed) follow(ctx context.Context, resumes bool) time.Duration {
	opened := func() {
		if resumes {
			f.tellAll(notice{})
		}
	}
	failure := f.engine.cluster.WatchClaims(ctx, watchLifetime, opened, f.see)
	if failure == nil || ctx.Err() != nil {
		return 0
	}
	slog.Debug("dlock: cannot watch claims", "error", failure.Error.Message)
	if failure.Kind == contender.Denied {
		f.tellAll(notice{denial: failure.Error})
	}
	return failure.RetryAfter
}

func (f *feed) see(change kube.Change, claim *api.Claim) {
	f.mu.Lock()
	f.heard = clock.Now()
	f.mu.Unlock()
	for _, t := range f.engine.tasksOf(claim.Meta.Name) {
		// Removing the client's label looks like a deletion. Stopping is safe then too.
		t.tell(notice{claim: claim, isDeleted: change == kube.Deleted})
	}
}

func (f *feed) tellAll(news notice) {
	for _, t := range f.engine.allTasks() {
		t.tell(news)
	}
}

// replaceIfSilent is for when the watch owes an event. It reports whether that has brought none for any claim.
func (f *feed) replaceIfSilent(now contender.Moment) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	isSilent := now >= f.heard+silence
	if isSilent && now >= f.settled && f.replace != nil {
		f.replace()
	}
	return isSilent
}

// mayRead reports whether a task may read its claim now, in place of the watch.
func (f *feed) mayRead(now contender.Moment) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	isTime := now >= f.lastRead+readSpacing
	if isTime {
		f.lastRead = now
	}
	return isTime
}
