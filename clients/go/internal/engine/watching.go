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
		if own := w.contender.Claim(); own != nil && own.Meta.UID == news.claim.Meta.UID {
			w.wasShown, w.shown = true, news.claim.Meta.Version
		}
		w.contender.Observe(news.claim, news.isDeleted)
	case news.denial == nil:
		w.shown = 0
	case !w.wasShown:
		w.contender.NoteWatchDenial(news.denial)
	}
}

// check says when to check again.
func (w *watching) check(now contender.Moment) contender.Moment {
	if w.engine.life.Err() != nil {
		return api.Never
	}
	return min(w.checkOperator(now), w.checkLag(now))
}

// checkOperator passes on signs of an operator, and looks for one while the contender is in doubt.
func (w *watching) checkOperator(now contender.Moment) contender.Moment {
	w.contender.NoteOperatorAtWork(w.engine.signs.lastSeen())
	if doubtFrom := w.contender.DoubtsOperatorFrom(); now < doubtFrom {
		return doubtFrom
	}
	w.engine.signs.look(w.contender.Claim().Meta.Version)
	return now + silence
}

// checkLag has the contender read its claim if the watch seems stalled.
func (w *watching) checkLag(now contender.Moment) contender.Moment {
	if claim := w.contender.Claim(); claim == nil || w.shown >= claim.Meta.Version {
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
