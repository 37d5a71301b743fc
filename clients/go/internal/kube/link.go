package kube

import (
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"dlock.dev/client/internal/login"
)

const (
	// A new connection and one request on it take this many round trips.
	roundTrips = 3
	mostSlack  = 12 * time.Second
	// New connections are costly, above all to a server that is slow because it is busy.
	poolLife = 5 * time.Second
	// Each call under way has a connection, and many holds renew together.
	idleConnections = 256
	idleTime        = 90 * time.Second
	// A connection that is being made outlasts the request that asked for it.
	connectTime, handshakeTime = 30 * time.Second, 10 * time.Second
)

// link lies beneath the wrappers of the config. It learns whether the way leads to the API server, and how slow it is.
type link struct {
	// base is the transport that the user's config brought. Without one, there is a pool.
	base http.RoundTripper

	mu   sync.Mutex
	pool *http.Transport
	// certificate is the one that the pool's connections show.
	certificate   string
	hasMetServer  bool
	roundTrip     time.Duration
	poolDroppedAt time.Time
}

// progress is how far one request got. It travels in the request's context.
type progress struct {
	hasCredentials, wantsConnection, hasConnection atomic.Bool
}

type progressKey struct{}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	got, isOurs := request.Context().Value(progressKey{}).(*progress)
	if !isOurs {
		// A wrapper of the config has made this request.
		got = &progress{}
	}
	got.hasCredentials.Store(true)
	sent := time.Now()
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { got.wantsConnection.Store(true) },
		ConnectDone: func(_, _ string, err error) {
			if err == nil {
				l.noteHandshake(time.Since(sent), false)
			}
		},
		GotConn: func(connection httptrace.GotConnInfo) {
			got.hasConnection.Store(true)
			if !connection.Reused {
				l.noteHandshake(time.Since(sent), request.URL.Scheme == "https")
			}
		},
	}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	response, err := l.transport().RoundTrip(request)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hasMetServer, l.roundTrip = true, time.Since(sent)
	}
	return response, err
}

func (l *link) transport() http.RoundTripper {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pool == nil {
		return l.base
	}
	return l.pool
}

// show makes a new pool for a new certificate, since a connection shows the same one for life.
func (l *link) show(credential login.Credential) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pool != nil && credential.Certificate != l.certificate {
		go l.pool.CloseIdleConnections()
		// The keeper has checked the pair.
		pair, _ := credential.KeyPair()
		l.pool, l.certificate = l.pool.Clone(), credential.Certificate
		l.pool.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &pair, nil
		}
	}
}

// A quick handshake proves no fast link, since it may end at a proxy nearby.
func (l *link) noteHandshake(took time.Duration, provesIdentity bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasMetServer, l.roundTrip = l.hasMetServer || provesIdentity, max(l.roundTrip, took)
}

func (l *link) isFirstContact() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.hasMetServer
}

// Slack is what to add to a time-out that was chosen for a fast link.
func (l *link) Slack() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.roundTrip*roundTrips, mostSlack)
}

// SuspectPool is for when one connection has gone silent. Idle ones may lead to the same frozen server.
func (l *link) SuspectPool() {
	l.mu.Lock()
	isTime := time.Since(l.poolDroppedAt) >= poolLife
	if isTime {
		l.poolDroppedAt = time.Now()
	}
	l.mu.Unlock()
	if isTime {
		l.closeIdleConnections()
	}
}

func (l *link) closeIdleConnections() {
	l.mu.Lock()
	pool := l.pool
	l.mu.Unlock()
	if pool != nil {
		pool.CloseIdleConnections()
	}
}
