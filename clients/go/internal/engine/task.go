package engine

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
)

// task drives one contender. It outlives its caller, so that giving up leaves no claim behind.
// The mutex of its owner guards it.
type task struct {
	engine *Engine
	owner  *Acquisition
	name   string
	// contender is nil until the task's turn to file has come.
	contender *contender.Contender
	watching  watching
	endTurn   func()
	// keptBack is what the feed showed during the filing or the take-over.
	keptBack []notice
	alarm    *time.Timer
	// calls is the context of the calls under way, whose replies count only while it lasts.
	calls       context.Context
	cancelCalls func()
	isFinished  bool
	finished    chan struct{}
}

// newTask makes the task that serves the acquisition, whose mutex is held. It is finished if the engine is closed.
func (a *Acquisition) newTask(name string) *task {
	t := &task{engine: a.engine, owner: a, name: name, endTurn: func() {}, finished: make(chan struct{})}
	t.calls, t.cancelCalls = context.WithCancel(context.Background())
	t.alarm = time.AfterFunc(api.Never, t.wake)
	a.task = t
	// The watch opens beside the first request, and shows the claim whichever is first.
	if !a.engine.add(t) {
		t.finish()
	}
	return t
}

// file begins a claim with a new name.
func (a *Acquisition) file(terms contender.Terms) {
	t := a.newTask(api.HashedName(terms.Spec.Lock, rand.Text()))
	go t.begin(t.calls, terms)
}

func (t *task) begin(ctx context.Context, terms contender.Terms) {
	endTurn := t.engine.takeTurn(ctx)
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if t.isFinished {
		endTurn()
		return
	}
	t.endTurn, t.contender = endTurn, contender.File(terms, clock.Now())
	t.watching = watching{engine: t.engine, contender: t.contender}
	t.step()
}

func (t *task) hasCaller() bool { return t.owner.task == t }

func (t *task) wake() {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	t.step()
}

func (t *task) tell(news notice) {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	t.keptBack = append(t.keptBack, news)
	t.passOnNotices()
}

func (t *task) passOnNotices() {
	if t.contender == nil || t.contender.IsFiling() {
		return
	}
	for _, news := range t.keptBack {
		t.watching.passOn(news)
		t.step()
	}
	t.keptBack = nil
}

// step does what is due. It reads the clock under the mutex, so that nobody sees a hold end and then go on.
func (t *task) step() {
	if t.contender == nil || t.isFinished {
		return
	}
	now := clock.Now()
	t.contender.Slack = t.engine.cluster.Slack()
	checkAt := t.watching.check(now)
	actions, wake := t.contender.Poll(now)
	// The work hears of the end before the lock can pass on.
	if hold := t.contender.Hold(); hold != nil && t.hasCaller() {
		t.owner.noteHold(*hold)
	}
	for _, action := range actions {
		t.carryOut(action)
	}
	if !t.contender.IsFiling() {
		t.endTurn()
	}
	if t.contender.IsDone() || (!t.hasCaller() && t.engine.life.Err() != nil) {
		t.finish()
	} else if wake = min(wake, checkAt); wake == api.Never {
		t.alarm.Stop()
	} else {
		t.alarm.Reset(wake - clock.Now())
	}
}

func (t *task) carryOut(action contender.Action) {
	switch action.Deed {
	case contender.Send:
		go t.call(t.calls, action.Call, t.contender.IsFiling())
	case contender.HangUp:
		t.hangUp()
	default:
		if t.hasCaller() {
			t.owner.hear(action)
		}
	}
}

func (t *task) call(ctx context.Context, call contender.Call, isFiling bool) {
	endTurn := func() {}
	if call.CanWait {
		endTurn = t.engine.takeTurn(ctx)
	}
	perform := t.engine.cluster.Perform
	if isFiling {
		perform = t.engine.cluster.File
	}
	sent := clock.Now()
	reply := perform(ctx, t.name, call)
	endTurn()
	if reply.Failure != nil && ctx.Err() == nil {
		slog.Debug("dlock: a request failed", "claim", t.name, "error", reply.Failure.Error.Message)
	}

	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if ctx.Err() == nil {
		t.contender.Answer(call, sent, reply, clock.Now())
		t.step()
		t.passOnNotices()
	}
}

func (t *task) hangUp() {
	t.cancelCalls()
	t.calls, t.cancelCalls = context.WithCancel(context.Background())
}

func (t *task) finish() {
	if t.isFinished {
		return
	}
	t.isFinished = true
	t.cancelCalls()
	t.alarm.Stop()
	t.endTurn()
	t.engine.remove(t)
	close(t.finished)
	// A task that ends without an answer has no claim, or was halted.
	if t.hasCaller() {
		t.owner.hear(contender.Action{Deed: contender.Failed, Error: ClientClosed(t.owner.spec.Lock)})
	}
}

// callOff is for a closing engine. It reports whether the task has a hold whose work may still run.
func (t *task) callOff() bool {
	a := t.owner
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !t.hasCaller() || a.hasParted:
		return false
	case !a.isTaken:
		a.withdraw()
		return false
	}
	t.step()
	a.noteLoss(contender.Loss(a.claim, ReasonClosed, "its client was closed"))
	t.contender.CallOff()
	t.hangUp()
	t.step()
	return true
}

// halt is for a closed engine. Only a hold that has yet to be ended, or whose caller awaits that, goes on.
func (t *task) halt() {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if !t.hasCaller() || !t.owner.isTaken {
		t.finish()
	}
}
