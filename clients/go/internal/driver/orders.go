package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	dlock "dlock.dev/client"
)

type order struct {
	Op      string          `json:"op"`
	ID      json.RawMessage `json:"id"`
	Locks   []lockOrder     `json:"locks"`
	Timeout *millis         `json:"timeout"`
	TTL     millis          `json:"ttl"`
	Lock    string          `json:"lock"`
	Text    string          `json:"text"`
	Reason  string          `json:"reason"`
}

type millis float64

func (m millis) duration() time.Duration {
	return time.Duration(float64(m) * float64(time.Millisecond))
}

// guard is a Hold or Holds.
type guard interface {
	Context() context.Context
	Err() error
	ValidFor() (time.Duration, bool)
	Release() error
	Abandon(reason string) error
	MarkDone() error
}

// request is one acquire order. Its guard and holds are set before the event granted.
type request struct {
	id       json.RawMessage
	cancel   func()
	mu       sync.Mutex
	guard    guard
	holds    []*dlock.Hold
	isEnding atomic.Bool
}

type server struct {
	client   *dlock.Client
	requests map[string]*request
	mu       sync.Mutex
	observed []object
}

func serve() {
	s := &server{requests: map[string]*request{}, observed: []object{}}
	client, err := dlock.New(dlock.WithObserver(s.observe))
	if err != nil {
		printLine(object{"event": "failed", "error": describe(err)})
		os.Exit(1)
	}
	s.client = client
	printLine(object{"event": "ready"})
	eachLine(s.take)
	for _, r := range s.requests {
		r.isEnding.Store(true)
	}
	client.Close()
}

func (s *server) observe(e dlock.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event := object{"kind": e.Kind, "lock": e.Lock, "elapsed": e.Elapsed.Milliseconds(), "error": describe(e.Err)}
	if e.Token != 0 {
		event["token"] = e.Token
	}
	s.observed = append(s.observed, withoutBlanks(event))
}

func (s *server) take(o order) {
	switch r := (&request{id: o.ID}); o.Op {
	case "acquire":
		s.acquire(r, s.callFor(o))
	case "takeOver":
		s.acquire(r, func(ctx context.Context) (guard, []*dlock.Hold, error) {
			hold, err := s.client.TakeOver(ctx, o.Text)
			return hold, []*dlock.Hold{hold}, err
		})
	case "inspect":
		go func() {
			report, err := s.client.Inspect(context.Background(), o.Lock)
			event := object{"error": describe(err)}
			if report != nil {
				event["report"] = report
			}
			r.print("inspected", event)
		}()
	case "observed":
		s.mu.Lock()
		defer s.mu.Unlock()
		r.print("observed", object{"events": s.observed})
	default:
		s.requests[string(o.ID)].take(o)
	}
}

func (r *request) take(o order) {
	guard, holds := r.granted()
	end := func(how func() error) {
		r.isEnding.Store(true)
		go func() { r.print("ended", object{"error": describe(how())}) }()
	}
	switch o.Op {
	case "cancel":
		r.cancel()
	case "check":
		event := object{"valid": guard.Err() == nil}
		if left, expires := guard.ValidFor(); expires {
			event["validFor"] = left.Milliseconds()
		}
		r.print("checked", event)
	case "extend":
		go func() {
			var err error
			for _, hold := range holds {
				err = errors.Join(err, hold.ExtendTTL(context.Background(), o.TTL.duration()))
			}
			r.print("extended", object{"error": describe(err)})
		}()
	case "release":
		end(guard.Release)
	case "handOver":
		// Several locks refuse it, and go on.
		r.isEnding.Store(len(holds) == 1)
		go func() {
			text, err := holds[0].HandOver()
			r.print("ended", object{"text": text, "error": describe(err)})
		}()
	case "done":
		end(guard.MarkDone)
	case "abandon":
		end(func() error { return guard.Abandon(o.Reason) })
	default:
		log.Fatalf("unknown op %q", o.Op)
	}
}

func (s *server) acquire(r *request, call func(context.Context) (guard, []*dlock.Hold, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel, s.requests[string(r.id)] = cancel, r
	go func() {
		began := time.Now()
		guard, holds, err := call(ctx)
		took := time.Since(began)
		if err != nil {
			r.print("failed", object{"error": describe(err)})
			return
		}
		r.mu.Lock()
		r.guard, r.holds = guard, holds
		r.mu.Unlock()
		r.print("granted", object{"holds": describeHolds(holds), "micros": took.Microseconds()})
		context.AfterFunc(guard.Context(), func() {
			if !r.isEnding.Load() {
				r.print("lost", object{"error": describe(context.Cause(guard.Context()))})
			}
		})
	}()
}

func (s *server) callFor(o order) func(context.Context) (guard, []*dlock.Hold, error) {
	var common []dlock.Option
	if o.Timeout != nil {
		common = append(common, dlock.WithTimeout(o.Timeout.duration()))
	}
	if len(o.Locks) == 1 {
		options := append(common, s.options(o.Locks[0])...)
		return func(ctx context.Context) (guard, []*dlock.Hold, error) {
			hold, err := s.client.Acquire(ctx, o.Locks[0].Lock, options...)
			return hold, []*dlock.Hold{hold}, err
		}
	}
	var requests []dlock.Request
	for _, lock := range o.Locks {
		requests = append(requests, dlock.Lock(lock.Lock, s.options(lock)...))
	}
	return func(ctx context.Context) (guard, []*dlock.Hold, error) {
		holds, err := s.client.AcquireAll(ctx, requests, common...)
		if err != nil {
			return nil, nil, err
		}
		return holds, holds.Each(), nil
	}
}

func (r *request) granted() (guard, []*dlock.Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.guard, r.holds
}

func (r *request) print(event string, fields object) {
	fields["event"], fields["id"] = event, r.id
	printLine(withoutBlanks(fields))
}
