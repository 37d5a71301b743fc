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
}

func serve() {
	client, err := dlock.New()
	if err != nil {
		printLine(object{"event": "failed", "error": describe(err)})
		os.Exit(1)
	}
	s := server{client, map[string]*request{}}
	printLine(object{"event": "ready"})
	eachLine(s.take)
	for _, r := range s.requests {
		r.isEnding.Store(true)
	}
	client.Close()
}

func (s *server) take(o order) {
	if o.Op == "acquire" {
		s.acquire(o)
		return
	}
	r := s.requests[string(o.ID)]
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
	case "done":
		end(guard.MarkDone)
	case "abandon":
		end(func() error { return guard.Abandon(o.Reason) })
	default:
		log.Fatalf("unknown op %q", o.Op)
	}
}

func (s *server) acquire(o order) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &request{id: o.ID, cancel: cancel}
	s.requests[string(o.ID)] = r
	call := s.callFor(o)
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
