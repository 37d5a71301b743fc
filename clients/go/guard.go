package dlock

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/engine"
)

// A caller may tell others of a loss only after it has ended the hold, and is probably still cut off. So it waits this
// long at most for that, and never past the hold's deadline.
const waitAfterLoss = 500 * time.Millisecond

// guard is one or more locks that are valid together and end together.
type guard struct {
	members []member
	// ctx has the first loss as its cause.
	ctx  context.Context
	lose context.CancelCauseFunc

	endOnce sync.Once
	ending  ending
}

type member struct {
	*engine.Acquisition
	// claim is as it was granted.
	claim *api.Claim
	story *story
}

func (m member) hasKey() bool { return m.claim.Spec.Once != "" }

// ending is how the first call to end a guard went.
type ending struct {
	word contender.Word
	// loss is what had ended the hold before.
	loss error
	// failure is the first bad answer to the word.
	failure *contender.Error
}

func newGuard() *guard {
	ctx, lose := context.WithCancelCause(context.Background())
	return &guard{ctx: ctx, lose: lose}
}

func (g *guard) err() error {
	for _, m := range g.members {
		m.Check()
	}
	return context.Cause(g.ctx)
}

func (g *guard) deadline() contender.Moment {
	deadline := api.Never
	for _, m := range g.members {
		deadline = min(deadline, m.Check().Deadline)
	}
	return deadline
}

func (g *guard) validFor() (left time.Duration, expires bool) {
	deadline := g.deadline()
	switch {
	case g.ctx.Err() != nil:
		return 0, true
	case deadline == api.Never:
		return api.Never, false
	}
	return max(deadline-clock.Now(), 0), true
}

func (g *guard) hasKey() bool { return slices.ContainsFunc(g.members, member.hasKey) }

func (g *guard) release() error {
	ended := g.end(contender.Release, "")
	return cmp.Or(ended.loss, exported(ended.failure))
}

func (g *guard) abandon(reason string) error {
	// Rejecting an empty reason would leave the lock to a deferred release.
	return g.outcomeOf(contender.Abandon, cmp.Or(reason, "no reason was given"))
}

func (g *guard) markDone() error {
	if g.hasKey() {
		return g.outcomeOf(contender.Done, "")
	}
	ended := g.end(contender.Release, "")
	if ended.word == contender.Detach {
		return ended.loss
	}
	return cmp.Or(ended.loss, invalid("the claim %s was made without once, so it has no key to record: it was released instead",
		g.members[0].claim.Meta.Name))
}

// outcomeOf reports a hold that an earlier call ended in another way as lost, unless it was handed over.
func (g *guard) outcomeOf(word contender.Word, reason string) error {
	ended := g.end(word, reason)
	if ended.word != word && ended.word != contender.Detach {
		return g.err()
	}
	return cmp.Or(ended.loss, exported(ended.failure))
}

// end counts only the first time. Work that has ended by now was in time, however late the cluster hears of it.
func (g *guard) end(word contender.Word, reason string) ending {
	g.endOnce.Do(func() {
		g.ending = ending{word: word, loss: g.err()}
		parting := contender.Parting{Word: word, Reason: reason}
		if g.ending.loss != nil && word != contender.Abandon {
			parting = g.partingAfterLoss()
		}
		g.ending.failure = g.part(parting, g.ending.loss != nil)
	})
	return g.ending
}

// partingAfterLoss records no key, since work that was told to stop may claim success with a part left undone.
func (g *guard) partingAfterLoss() contender.Parting {
	for _, m := range g.members {
		if hold := m.Check(); hold.IsCutShort {
			return contender.Parting{Word: contender.Abandon, Reason: hold.Lost.Message}
		}
	}
	return contender.Parting{Word: contender.Release}
}

// part tells all members at once, and gives the first failure. With the word Done, those with no key are released.
func (g *guard) part(parting contender.Parting, isLost bool) (failure *contender.Error) {
	var givesUp <-chan struct{}
	if isLost {
		patience, cancel := context.WithTimeout(context.Background(), min(waitAfterLoss, g.deadline()-clock.Now()))
		defer cancel()
		givesUp = patience.Done()
	}
	isBystander := func(m member) bool { return parting.Word == contender.Done && !m.hasKey() }
	now, answers := clock.Now(), make([]*engine.Answer, len(g.members))
	for i, m := range g.members {
		own := contender.Parting{Word: parting.Word, Reason: parting.Reason, Patience: contender.Patience}
		if isBystander(m) {
			own.Word = contender.Release
		}
		answers[i] = m.Part(own)
	}
	for i, m := range g.members {
		var answer *contender.Error
		select {
		case <-answers[i].Ready:
			answer = answers[i].Error
		case <-givesUp:
			m.StopWaiting()
		}
		m.story.released(now)
		if !isBystander(m) {
			failure = cmp.Or(failure, answer)
		} else if answer != nil {
			slog.Warn("dlock: the work ended in time, but a release failed", "error", answer.Message)
		}
	}
	return failure
}
