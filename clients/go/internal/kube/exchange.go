package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"dlock.dev/client/internal/login"
)

// After this long without an answer, the connection may lead to a frozen server.
const suspicious = 1500 * time.Millisecond

type request struct {
	method string
	path   string
	query  url.Values
	// body is sent as JSON.
	body any
}

// fetch decodes the answer into result.
func (c *Cluster) fetch(ctx context.Context, r request, timeout time.Duration, result any) *fault {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var body []byte
	failed := c.exchange(ctx, cancel, r, timeout, func(answer io.ReadCloser) (err error) {
		defer answer.Close()
		body, err = io.ReadAll(answer)
		return err
	})
	if failed != nil {
		return failed
	}
	if err := json.Unmarshal(body, result); err != nil {
		return &fault{cause: err, reach: mayHaveArrived}
	}
	return nil
}

// exchange sends the request and has take begin on a successful answer, all within the time-out and the link's slack.
// After that it cancels ctx.
func (c *Cluster) exchange(
	ctx context.Context, cancel func(), r request, timeout time.Duration, take func(io.ReadCloser) error,
) *fault {
	var got progress
	// An auth-provider takes no notice of the context, so the time-out is kept from outside.
	ended := make(chan *fault, 1)
	go func() { ended <- c.send(context.WithValue(ctx, progressKey{}, &got), r, &got, take) }()

	began, limit := time.Now(), min(suspicious, timeout)
	for {
		// A handshake may raise the slack meanwhile.
		left := limit + c.Slack() - time.Since(began)
		if left > 0 {
			select {
			case failed := <-ended:
				return failed
			case <-ctx.Done():
				return &fault{cause: ctx.Err(), reach: mayHaveArrived}
			case <-time.After(left):
			}
		} else if limit < timeout {
			c.SuspectPool()
			limit = timeout
		} else {
			cancel()
			if !got.hasCredentials.Load() {
				return &fault{reach: awaitsLogin}
			}
			return &fault{reach: timedOut}
		}
	}
}

func (c *Cluster) send(ctx context.Context, r request, got *progress, take func(io.ReadCloser) error) *fault {
	credential := c.credentials.Current()
	response, err := c.roundTrip(ctx, r, credential)
	// A request that got a 401 was not carried out. It is tried with the credential before, and with a fresh one.
	for tries := 0; err == nil && response.StatusCode == http.StatusUnauthorized; tries++ {
		denial := &fault{reach: refused, refusal: readRefusal(response)}
		got.hasCredentials.Store(false)
		other, failure := c.credentials.Replace(ctx, credential)
		if failure != nil {
			return &fault{cause: failure, reach: lacksCredentials}
		} else if other == credential || tries == 2 {
			return denial
		}
		credential = other
		response, err = c.roundTrip(ctx, r, credential)
	}
	if err == nil {
		c.credentials.NoteAccepted(credential)
	}
	switch {
	case err == nil && response.StatusCode/100 != 2:
		return &fault{reach: refused, refusal: readRefusal(response)}
	case err == nil:
		if err = take(response.Body); err == nil {
			return nil
		}
	case !got.hasCredentials.Load() && c.provider != nil:
		return &fault{cause: login.ProviderFailure(c.provider, err), reach: lacksCredentials}
	case !got.hasCredentials.Load():
		return &fault{cause: err, reach: lacksCredentials}
	case got.wantsConnection.Load() && !got.hasConnection.Load():
		return &fault{cause: err, reach: neverConnected}
	}
	return &fault{cause: err, reach: mayHaveArrived}
}

func (c *Cluster) roundTrip(ctx context.Context, r request, credential login.Credential) (*http.Response, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	address := c.address.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	message, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	message.Close = c.isClosed.Load()
	c.show(credential)
	if credential.Token != "" {
		message.Header.Set("Authorization", "Bearer "+credential.Token)
	}
	message.Header.Set("Accept", "application/json")
	if r.method == http.MethodPatch {
		message.Header.Set("Content-Type", "application/merge-patch+json")
	} else if r.body != nil {
		message.Header.Set("Content-Type", "application/json")
	}
	return c.transport.RoundTrip(message)
}
