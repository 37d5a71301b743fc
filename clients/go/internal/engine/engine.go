// Package engine drives the contenders of one client. It gives each the time, its caller's orders and what the shared
// watch shows, and makes its calls.
//
// A claim has no goroutine of its own. Each input takes the mutex of its Acquisition and does what is then due.
// That mutex comes before those of the Engine and the feed.
package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/kube"
)

const (
	// mostTurns is how many requests a client's waiters have under way at once. Holders never queue.
	mostTurns = 32
	// leavingTime is how long a cancelled caller, or Close, waits for claims to be deleted.
	leavingTime = 5 * time.Second
	// resumeCheck is how soon after a suspension the timers are set anew.
	resumeCheck = 250 * time.Millisecond
)

// Engine serves the claims of one client.
type Engine struct {
	cluster *kube.Cluster
	feed    *feed
	turns   chan struct{}
	// life ends the goroutines in background.
	life       context.Context
	endLife    func()
	background sync.WaitGroup

	mu sync.Mutex
	// tasks are by claim name, of which each take-over has its own. A list is replaced, and never changed.
	tasks     map[string][]*task
	isClosed  bool
	isServing bool
	closeOnce sync.Once
}

func New(cluster *kube.Cluster) *Engine {
	e := &Engine{cluster: cluster, turns: make(chan struct{}, mostTurns), tasks: map[string][]*task{}}
	e.life, e.endLife = context.WithCancel(context.Background())
	e.feed = &feed{engine: e}
	return e
}

// add reports false if the engine is closed.
func (e *Engine) add(t *task) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isClosed {
		return false
	}
	e.tasks[t.name] = append(slices.Clone(e.tasks[t.name]), t)
	if !e.isServing {
		e.isServing = true
		e.background.Add(1)
		go e.serve()
	}
	return true
}

func (e *Engine) remove(t *task) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tasks[t.name] = slices.DeleteFunc(slices.Clone(e.tasks[t.name]), func(it *task) bool { return it == t })
	if len(e.tasks[t.name]) == 0 {
		delete(e.tasks, t.name)
	}
}

func (e *Engine) tasksOf(name string) []*task {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tasks[name]
}

func (e *Engine) allTasks() []*task {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(e.tasks))...)
}

// serve runs the watch while there are claims, and lets the last one live out its time for the next claim.
func (e *Engine) serve() {
	defer e.background.Done()
	ctx, cancel := context.WithCancel(e.life)
	defer cancel()
	go e.wakeAfterSuspensions(ctx)
	e.feed.run(ctx, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.isServing = len(e.tasks) > 0
		return e.isServing
	})
}

// Go's timers stand still while the machine is suspended, and a hold's time does not.
func (e *Engine) wakeAfterSuspensions(ctx context.Context) {
	for lead := clock.Lead(); clock.Sleep(ctx, resumeCheck); {
		before := lead
		if lead = clock.Lead(); lead > before+resumeCheck/10 {
			for _, t := range e.allTasks() {
				t.wake()
			}
		}
	}
}

// takeTurn gives the function that ends the turn. One that takes very long to come is not waited for.
func (e *Engine) takeTurn(ctx context.Context) func() {
	select {
	case e.turns <- struct{}{}:
		return sync.OnceFunc(func() { <-e.turns })
	case <-ctx.Done():
	case <-time.After(api.WaiterTTL):
	}
	return func() {}
}

// Close withdraws the waiters, makes the holds invalid, waits briefly for clean-ups, and ends all work in the
// background. A hold can still be ended afterwards.
func (e *Engine) Close() {
	e.closeOnce.Do(func() {
		e.mu.Lock()
		e.isClosed = true
		e.mu.Unlock()

		tasks := e.allTasks()
		var leaving []*task
		for _, t := range tasks {
			if !t.callOff() {
				leaving = append(leaving, t)
			}
		}
		patience, cancel := context.WithTimeout(context.Background(), leavingTime+e.cluster.Slack())
		defer cancel()
		for _, t := range leaving {
			select {
			case <-t.finished:
			case <-patience.Done():
			}
		}

		e.endLife()
		for _, t := range tasks {
			t.halt()
		}
		e.background.Wait()
		e.cluster.Close()
	})
}

func (e *Engine) IsClosed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.isClosed
}

// ReasonClosed is that of a hold that Close has made invalid.
const ReasonClosed = "ClientClosed"

// ClientClosed is the error of a request that Close has ended.
func ClientClosed(lock string) *contender.Error {
	return contender.Errorf(contender.Closed, "did not get the lock %s: the client is closed", lock)
}
