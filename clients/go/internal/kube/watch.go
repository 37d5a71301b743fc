package kube

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// Change is the type of a watch event.
type Change string

const (
	Added    Change = "ADDED"
	Modified Change = "MODIFIED"
	Deleted  Change = "DELETED"
)

// WatchClaims shows this client's claims as the server's cache has them, and then each change, until the watch ends.
// It calls opened first, or gives why it could not begin.
func (c *Cluster) WatchClaims(
	ctx context.Context, lifetime time.Duration, opened func(), see func(Change, *api.Claim),
) *contender.Failure {
	query := url.Values{"labelSelector": {clientLabel + "=" + c.clientID}, "resourceVersion": {"0"}}
	return watch(ctx, c, claims, query, lifetime, opened, see)
}

// WatchLocks gives the version of each write to a lock of the namespace after this one, until the watch ends.
func (c *Cluster) WatchLocks(ctx context.Context, after uint64, lifetime time.Duration, see func(version uint64)) {
	type lock struct {
		Meta api.Meta `json:"metadata"`
	}
	query := url.Values{"resourceVersion": {strconv.FormatUint(after, 10)}}
	watch(ctx, c, locks, query, lifetime, func() {}, func(_ Change, it *lock) { see(it.Meta.Version) })
}

func watch[T any](
	ctx context.Context, c *Cluster, resource string, query url.Values, lifetime time.Duration,
	opened func(), see func(Change, *T),
) *contender.Failure {
	ctx, cancel := context.WithTimeout(ctx, lifetime+contender.Attempt+c.Slack())
	defer cancel()
	query.Set("watch", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds())))
	request := request{method: http.MethodGet, path: pathTo(c.Namespace, resource, ""), query: query}
	var body io.ReadCloser
	keep := func(answer io.ReadCloser) error { body = answer; return nil }
	if failed := c.exchange(ctx, cancel, request, contender.Attempt, keep); failed != nil {
		return c.failure(failed)
	}
	defer body.Close()
	opened()
	for events := json.NewDecoder(body); ; {
		var event struct {
			Type   Change          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if events.Decode(&event) != nil || (event.Type != Added && event.Type != Modified && event.Type != Deleted) {
			return nil
		}
		// One bad object must not stall the watch for all others.
		if it := new(T); json.Unmarshal(event.Object, it) == nil {
			see(event.Type, it)
		}
	}
}
