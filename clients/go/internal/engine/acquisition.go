package engine

import (
	"context"
	"sync"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
)

// explainingTime is the time for the read that tells more about a refusal.
const explainingTime = 2 * time.Second

// Acquisition is the caller's end of one request for a lock, from its first claim to the end of its hold.
type Acquisition struct {
	engine *Engine
	spec   api.Spec
	onLoss func(*contender.Error)

	mu sync.Mutex
	// task is nil once the caller has had its last answer.
	task *task
	// decided is answered by the grant or the failure.
	decided *Answer
	claim   *api.Claim
	// isTaken is true once the caller knows of the grant, so that its work may run.
	isTaken bool
	hold    contender.Hold
	// loss is the first that the hold showed.
	loss      *contender.Error
	extended  *Answer
	hasParted bool
	parted    *Answer
}

// Answer is given once, under the mutex of its Acquisition.
type Answer struct {
	// Ready closes once Error may be read.
	Ready   chan struct{}
	Error   *contender.Error
	isGiven bool
}

func newAnswer() *Answer { return &Answer{Ready: make(chan struct{})} }

func (a *Answer) give(err *contender.Error) {
	if a != nil && !a.isGiven {
		a.isGiven, a.Error = true, err
		close(a.Ready)
	}
}

// Start files a claim. onLoss is called once when a hold that Await gave ends in any way, and must not block.
func (e *Engine) Start(spec api.Spec, onLoss func(*contender.Error)) *Acquisition {
	a := &Acquisition{engine: e, spec: spec, onLoss: onLoss, decided: newAnswer(), parted: newAnswer()}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.file(contender.Terms{Spec: spec, Began: clock.Now(), Jitter: jitter(), Server: e.cluster.Server})
	return a
}

// Await gives the claim as it was granted, or why it was not. It gives neither if ctx ended first. Then it has left
// the queue, or given back the grant.
func (a *Acquisition) Await(ctx context.Context) (*api.Claim, *contender.Error) {
	select {
	case <-a.decided.Ready:
	case <-ctx.Done():
	}
	a.mu.Lock()
	isCancelled := ctx.Err() != nil
	if isCancelled {
		a.withdraw()
	}
	isLeaving := a.hasParted
	a.isTaken = !isLeaving && a.claim != nil
	if a.isTaken && a.loss != nil {
		a.onLoss(a.loss)
	}
	a.mu.Unlock()

	switch {
	case isLeaving:
		select {
		case <-a.parted.Ready:
		case <-time.After(leavingTime + a.engine.cluster.Slack()):
		}
		if isCancelled {
			return nil, nil
		}
		return nil, ClientClosed(a.spec.Lock)
	case a.claim == nil:
		return nil, a.explain(ctx, *a.decided.Error)
	}
	return a.claim, nil
}

// explain adds what the lock says, if that can be read.
func (a *Acquisition) explain(ctx context.Context, failure contender.Error) *contender.Error {
	if failure.Kind != contender.Busy && !failure.NoOperator {
		return &failure
	}
	lock := a.engine.cluster.LockOf(ctx, &a.spec, explainingTime)
	if failure.Kind == contender.Busy {
		failure.Holder = lock.HolderInTheWayOf(a.spec.Item)
	} else if obstacle := lock.Obstacle(); obstacle != "" {
		return contender.Errorf(contender.Unavailable, "did not get the lock %s: %s", a.spec.Lock, obstacle)
	}
	return &failure
}

// Check gives the hold as of now. If that is lost, onLoss has been called.
func (a *Acquisition) Check() contender.Hold {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loss == nil && clock.Now() >= a.hold.Deadline {
		a.task.step()
	}
	return a.hold
}

// Extend asks for a longer TTL. It takes the place of an earlier request, which then gets no answer.
func (a *Acquisition) Extend(ttl api.TTL) *Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := newAnswer()
	if a.loss != nil {
		answer.give(a.loss)
		return answer
	}
	a.extended = answer
	a.task.contender.ExtendTTL(ttl, clock.Now())
	a.task.step()
	return answer
}

// Part gives the caller's last word. Only the first one counts, and all get its answer.
func (a *Acquisition) Part(parting contender.Parting) *Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.part(parting)
	return a.parted
}

func (a *Acquisition) withdraw() {
	a.part(contender.Parting{Word: contender.Withdraw, Patience: leavingTime})
}

func (a *Acquisition) part(parting contender.Parting) {
	a.hasParted = true
	switch t := a.task; {
	case t == nil:
	case t.contender == nil:
		t.finish()
	default:
		t.contender.Part(parting)
		t.step()
	}
}

func (a *Acquisition) noteHold(hold contender.Hold) {
	a.hold = hold
	if hold.Lost != nil {
		a.noteLoss(hold.Lost)
	}
}

func (a *Acquisition) noteLoss(loss *contender.Error) {
	if a.loss != nil {
		return
	}
	a.loss = loss
	if a.isTaken {
		a.onLoss(loss)
		a.extended.give(loss)
	}
}

// hear takes an action that is meant for the caller.
func (a *Acquisition) hear(action contender.Action) {
	switch action := action.(type) {
	case contender.Granted:
		a.claim = action.Claim
		a.decided.give(nil)
	case contender.Extended:
		a.extended.give(action.Error)
	case contender.FileAgain:
		a.file(action.Terms)
	case contender.Failed:
		a.decided.give(action.Error)
		a.end(nil)
	case contender.Parted:
		a.end(action.Error)
	case contender.Reported:
		a.end(action.Error)
	}
}

func (a *Acquisition) end(answer *contender.Error) {
	a.task = nil
	if !a.decided.isGiven {
		a.decided.give(ClientClosed(a.spec.Lock))
	}
	a.parted.give(answer)
}
