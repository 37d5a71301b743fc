package login

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// lead is how long before its expiry a credential is refreshed, on top of the time that it took to get.
	lead = time.Minute
	// A login in a browser can take minutes.
	longestRefresh = 5 * time.Minute
	// The pause after a refresh that did not help doubles between these.
	firstPause, longestPause = 250 * time.Millisecond, 5 * time.Second
	// A refresh that is cut short may have spent a refresh token and not saved the next, so Close waits this long.
	closingTime = 3 * time.Second
)

// Keeper has the credential in use. No request waits for a refresh until the API server has refused the old one.
type Keeper struct {
	source source

	mu      sync.Mutex
	current Credential
	// fallback is the one before, until the current one has been accepted.
	fallback *Credential
	// refreshAt is zero if only a 401 begins a refresh.
	expires, refreshAt time.Time
	// failure is how the last refresh failed.
	failure     error
	refreshedAt time.Time
	pause       time.Duration
	// refreshing ends with the last refresh.
	refreshing  context.Context
	stopRefresh func()
}

// Keep takes the token, certificate and plugin out of the config, and gets the first credential. That may take as long
// as a person does to log in.
func Keep(config *rest.Config) (*Keeper, error) {
	k := &Keeper{source: takeSource(config)}
	k.refreshing, k.stopRefresh = context.WithCancel(context.Background())
	k.stopRefresh()
	k.refresh(context.Background())
	k.fallback, k.pause = nil, 0
	return k, k.failure
}

// Source names where the credentials come from.
func (k *Keeper) Source() string { return k.source.name }

// Current is the credential to send. If it will soon expire, a refresh begins in the background.
func (k *Keeper) Current() Credential {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.refreshAt.IsZero() && time.Now().After(k.refreshAt) {
		k.beginRefresh()
	}
	return k.current
}

func (k *Keeper) NoteAccepted(accepted Credential) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if accepted == k.current && k.failure == nil {
		k.fallback, k.pause = nil, 0
	}
}

// Replace looks for another credential than one that got a 401, and gives that one again if there is none.
// The refresh goes on after the end of ctx.
func (k *Keeper) Replace(ctx context.Context, refused Credential) (Credential, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.current != refused:
		if k.fallback != nil && *k.fallback == refused {
			k.fallback = nil
		}
		return k.current, nil
	case k.fallback != nil:
		k.current, k.fallback, k.refreshAt = *k.fallback, nil, time.Now()
		k.failure = fmt.Errorf("%s gave new credentials that are refused too", k.source.name)
		return k.current, nil
	}
	k.beginRefresh()
	refreshed := k.refreshing.Done()
	k.mu.Unlock()
	select {
	case <-refreshed:
	case <-ctx.Done():
	}
	k.mu.Lock()
	if k.current != refused {
		k.fallback = nil
		return k.current, nil
	}
	return refused, k.failure
}

func (k *Keeper) beginRefresh() {
	if k.refreshing.Err() == nil || time.Since(k.refreshedAt) < k.pause {
		return
	}
	limit, stop := context.WithTimeout(context.Background(), longestRefresh)
	refreshing, end := context.WithCancel(context.Background())
	k.refreshing, k.stopRefresh = refreshing, stop
	go func() {
		defer end()
		defer stop()
		k.refresh(limit)
	}()
}

func (k *Keeper) refresh(ctx context.Context) {
	began := time.Now()
	fresh, expires, err := k.source.fetch(ctx)
	if err == nil {
		_, err = fresh.KeyPair()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil && k.failure == nil && !k.refreshedAt.IsZero() {
		slog.Warn("dlock: cannot refresh the credentials, so the old ones stay in use", "error", Describe(err))
	}
	k.failure, k.refreshedAt, k.pause = err, time.Now(), min(max(2*k.pause, firstPause), longestPause)
	if err != nil {
		return
	}
	if old := k.current; fresh != old {
		k.current, k.fallback = fresh, &old
	}
	switch left := time.Until(expires); {
	case !expires.IsZero() && left <= 0:
		k.refreshAt = k.refreshedAt.Add(longestPause)
	case expires.IsZero() || expires.Equal(k.expires):
		// A plugin with a cache gives the same credential until that has expired.
		k.refreshAt = expires
	default:
		k.refreshAt = expires.Add(-min(lead+time.Since(began), left/2))
	}
	k.expires = expires
}

// Close ends a refresh that is under way. A later request may begin another.
func (k *Keeper) Close() {
	k.mu.Lock()
	refreshing, stop := k.refreshing, k.stopRefresh
	k.mu.Unlock()
	select {
	case <-refreshing.Done():
	case <-time.After(closingTime):
		stop()
	}
}
