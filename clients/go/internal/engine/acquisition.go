package engine

import (
	"context"
	"sync"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/kube"
)

// explainingTime is the time for the read that tells more about a refusal.
const explainingTime = 2 * time.Second

// Acquisition is the caller's end of one request for a lock, from its first claim to the end of its hold.
type Acquisition struct {
	engine *Engine
	spec   api.Spec
	onEnd  OnEnd
	// cancellation is the word of a caller that gives up before it has the hold.
	cancellation contender.Word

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

// OnEnd is called once when a hold that Await gave ends in any way, and must not block. isLost is false if the caller
// ended it.
type OnEnd func(cause *contender.Error, isLost bool)

func (e *Engine) newAcquisition(spec api.Spec, cancellation contender.Word, onEnd OnEnd) (*Acquisition, contender.Terms) {
	a := &Acquisition{engine: e, spec: spec, onEnd: onEnd, cancellation: cancellation}
	a.decided, a.parted = newAnswer(), newAnswer()
	return a, contender.Terms{Spec: spec, Began: clock.Now(), Jitter: kube.Jitter(), Server: e.cluster.Server}
}

// Start files a claim.
func (e *Engine) Start(spec api.Spec, onEnd OnEnd) *Acquisition {
	a, terms := e.newAcquisition(spec, contender.Withdraw, onEnd)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.file(terms)
	return a
}

// TakeOver spends the ticket, unless ctx ends first, and begins to renew its claim. It shows each read of that to see.
func (e *Engine) TakeOver(ctx context.Context, ticket api.Ticket, see func(*api.Claim), onEnd OnEnd) *Acquisition {
	a, terms := e.newAcquisition(api.Spec{Lock: "of the claim " + ticket.Claim}, contender.Detach, onEnd)
	a.mu.Lock()
	t := a.newTask(ticket.Claim)
	a.mu.Unlock()
	if t.calls.Err() != nil {
		return a
	}
	calls, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(t.calls, stop)()
	claim, failure := e.cluster.TakeOver(calls, ticket, see)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case t.isFinished:
	case failure != nil:
		a.decided.give(failure)
		t.finish()
	default:
		terms.Spec = claim.Spec
		t.contender = contender.Adopt(terms, claim, clock.Now())
		t.watching = watching{engine: e, contender: t.contender, adoptedAt: claim.Meta.Version}
		t.step()
		t.passOnNotices()
	}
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
		a.onEnd(a.loss, true)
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
	if failure.Kind != contender.Busy && !failure.IsOperatorBusy {
		return &failure
	}
	lock := a.engine.cluster.LockOf(ctx, &a.spec, explainingTime)
	if failure.Kind == contender.Busy {
		failure.Holder = lock.HolderInTheWayOf(a.spec.Item)
	} else if obstacle := lock.Obstacle(); obstacle != "" {
		return contender.Errorf(contender.Unavailable, "the operator cannot answer for the lock %s: %s", a.spec.Lock, obstacle)
	}
	return &failure
}

// Check gives the hold as of now. If that is lost, onEnd has been called.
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

// StopWaiting says that nobody awaits the answer to the last word any more, so that Close may cut its attempts short.
func (a *Acquisition) StopWaiting() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isTaken = false
}

func (a *Acquisition) withdraw() {
	a.part(contender.Parting{Word: a.cancellation, Patience: leavingTime})
}

func (a *Acquisition) part(parting contender.Parting) {
	a.hasParted = true
	if parting.Word == contender.Detach && a.isTaken {
		a.noteLoss(contender.Loss(a.claim, "HandedOver", "it was handed over"))
	}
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
		a.onEnd(loss, !a.hasParted)
		a.extended.give(loss)
	}
}

// hear takes an action that is meant for the caller.
func (a *Acquisition) hear(action contender.Action) {
	switch action.Deed {
	case contender.Granted:
		a.claim = action.Claim
		a.decided.give(nil)
	case contender.Extended:
		a.extended.give(action.Error)
	case contender.FileAgain:
		terms := a.task.contender.Terms
		terms.IsRefiled = true
		a.file(terms)
	case contender.Failed:
		a.decided.give(action.Error)
		a.end(nil)
	case contender.Parted, contender.Reported:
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
