package engine

import (
	"sync/atomic"
	"time"

	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
)

// lookTime is how long the server keeps one look open.
const lookTime = 5 * time.Second

// signs knows when an operator was last seen at work in the namespace.
type signs struct {
	engine    *Engine
	last      atomic.Int64
	isLooking atomic.Bool
	// counted is the newest write that a look has shown, so that none is a sign twice. Only that look touches it.
	counted uint64
}

func (s *signs) note() { s.last.Store(int64(clock.Now())) }

func (s *signs) lastSeen() contender.Moment { return contender.Moment(s.last.Load()) }

// look watches for writes to locks after this version, unless it is doing so. Nearly every one is an operator's.
func (s *signs) look(after uint64) {
	if s.isLooking.Swap(true) {
		return
	}
	go func() {
		defer s.isLooking.Store(false)
		before := s.counted
		s.engine.cluster.WatchLocks(s.engine.life, max(after, before), lookTime, func(version uint64) {
			s.counted = version
			s.note()
		})
		if s.counted == before {
			clock.Sleep(s.engine.life, longestPause)
		}
	}()
}
