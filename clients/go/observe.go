package dlock

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/engine"
)

// EventKind says what has happened to a request for one lock.
type EventKind string

const (
	// Waiting comes first, and is followed by Granted or Failed.
	Waiting EventKind = "waiting"
	// Granted comes before the caller has the hold.
	Granted EventKind = "granted"
	// Failed ends a wait without the lock.
	Failed EventKind = "failed"
	// Lost comes at most once between Granted and Released, as soon as the client knows.
	Lost EventKind = "lost"
	// Released comes once the caller has ended the hold in any way, lost or not, before that call returns.
	Released EventKind = "released"
)

// Event is what the observer of [WithObserver] gets.
type Event struct {
	Kind EventKind
	// Lock is the name as the caller wrote it, and Namespace is the lock's.
	Lock, Namespace string
	// Token is set from the grant on.
	Token uint64
	// Elapsed is the length of the wait with Granted and Failed, and that of the hold with Lost and Released.
	Elapsed time.Duration
	// Err is an [*Error] with Lost, and with Failed unless the caller's context ended.
	Err error
}

// WithObserver has the client call observe for each event. The events of one claim come in order, and those of
// different claims may come at the same time. It must not block, and so must not take or end a hold. A panic is logged.
func WithObserver(observe func(Event)) ClientOption {
	return func(c *Client) { c.observe = observe }
}

// story tells the observer of one request for one lock.
type story struct {
	observe func(Event)
	// loss is set without the mutex, so that the engine never waits for the observer.
	loss atomic.Pointer[contender.Error]

	mu   sync.Mutex
	last Event
	// since is when the wait or the hold began.
	since contender.Moment
}

func (s *story) waiting(spec *api.Spec, namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last.Lock, s.last.Namespace, s.since = spec.Lock, cmp.Or(spec.LockNamespace, namespace), clock.Now()
	s.tell(Waiting, 0, nil)
}

func (s *story) failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.Kind == Waiting {
		s.tell(Failed, clock.Now()-s.since, err)
	}
}

func (s *story) granted(token uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waited := clock.Now() - s.since
	s.last.Token, s.since = token, s.since+waited
	s.tell(Granted, waited, nil)
	s.tellLoss(clock.Now())
}

// onEnd ends the guards of the hold, and tells of a loss without keeping the engine waiting.
func (s *story) onEnd(guards ...*guard) engine.OnEnd {
	return func(cause *contender.Error, isLost bool) {
		if isLost {
			s.loss.Store(cause)
			go func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.tellLoss(clock.Now())
			}()
		}
		err := exported(cause)
		for _, g := range guards {
			g.lose(err)
		}
	}
}

// released takes when the caller ended the hold.
func (s *story) released(at contender.Moment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tellLoss(at)
	if s.last.Kind != Released {
		s.tell(Released, at-s.since, nil)
	}
}

func (s *story) tellLoss(at contender.Moment) {
	loss := s.loss.Load()
	if loss == nil || s.last.Kind != Granted {
		return
	}
	if loss.Reason != engine.ReasonClosed {
		slog.Warn("dlock: "+loss.Message, "namespace", s.last.Namespace, "token", s.last.Token, "reason", loss.Reason)
	}
	s.tell(Lost, at-s.since, exported(loss))
}

func (s *story) tell(kind EventKind, elapsed time.Duration, err error) {
	s.last.Kind, s.last.Elapsed, s.last.Err = kind, elapsed, err
	if s.observe == nil {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("dlock: the observer panicked", "event", kind, "cause", cause)
		}
	}()
	s.observe(s.last)
}
