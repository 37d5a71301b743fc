package engine

import (
	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// watching passes on what the feed shows of one claim, and notices when the feed has fallen behind.
type watching struct {
	engine    *Engine
	contender *contender.Contender
	wasShown  bool
	// shown is the newest version of the claim that the present watch has shown.
	shown uint64
	lag   *lag
	// adoptedAt is the version of a take-over. An earlier one that took the claim from this client looks like a deletion.
	adoptedAt uint64
}

// lag says that a reply has shown a version that the watch has not.
type lag struct{ since, checkAt contender.Moment }

func (w *watching) passOn(news notice) {
	switch {
	case news.claim != nil && news.claim.Meta.Version < w.adoptedAt:
	case news.claim != nil:
		if own := w.contender.Claim(); w.adoptedAt != 0 || (own != nil && own.Meta.UID == news.claim.Meta.UID) {
			w.wasShown, w.shown = true, news.claim.Meta.Version
		}
		w.contender.Observe(news.claim, news.isDeleted)
	case news.denial == nil:
		w.shown = 0
	case !w.wasShown:
		w.contender.NoteWatchDenial(news.denial)
	}
}

// check has the contender read its claim if the watch seems stalled, and says when to check again.
func (w *watching) check(now contender.Moment) contender.Moment {
	if claim := w.contender.Claim(); claim == nil || w.shown >= claim.Meta.Version || w.engine.life.Err() != nil {
		w.lag = nil
		return api.Never
	}
	if w.lag == nil {
		w.lag = &lag{since: now, checkAt: now + silence}
	}
	if now >= w.lag.checkAt {
		// A watch that is only slow is left to catch up: reads by all its claims would slow it further.
		isStalled := w.engine.feed.replaceIfSilent(now) || now >= w.lag.since+contender.Patience
		if isStalled && w.engine.feed.mayRead(now) {
			w.contender.DistrustWatch()
		}
		w.lag.checkAt = now + min(max(now-w.lag.since, silence), contender.Patience)
	}
	return w.lag.checkAt
}
