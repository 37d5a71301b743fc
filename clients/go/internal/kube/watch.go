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
	ctx, cancel := context.WithTimeout(ctx, lifetime+contender.Attempt+c.Slack())
	defer cancel()
	query := url.Values{
		"watch": {"true"}, "labelSelector": {clientLabel + "=" + c.clientID}, "resourceVersion": {"0"},
		"timeoutSeconds": {strconv.Itoa(int(lifetime.Seconds()))},
	}
	request := request{method: http.MethodGet, path: pathTo(c.Namespace, claims, ""), query: query}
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
		if it := new(api.Claim); json.Unmarshal(event.Object, it) == nil {
			see(event.Type, it)
		}
	}
}
