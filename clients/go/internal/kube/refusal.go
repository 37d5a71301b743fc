package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	longestRetryAfterSeconds = 60
	mostRefusalBytes         = 1 << 16
)

// refusal is an answer other than success, decoded from a Status.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Details struct {
		Name              string `json:"name"`
		Kind              string `json:"kind"`
		RetryAfterSeconds int    `json:"retryAfterSeconds"`
	} `json:"details"`
}

func readRefusal(response *http.Response) refusal {
	defer response.Body.Close()
	// The code counts even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, mostRefusalBytes))
	var r refusal
	if json.Unmarshal(body, &r) != nil || r.Code == 0 {
		// A proxy's refusal is plain text or HTML.
		r = refusal{Message: string(body)}
	}
	r.Code = response.StatusCode
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		r.Details.RetryAfterSeconds = seconds
	}
	return r
}

// saysAbsent reports whether this very object does not exist. A 404 from a proxy, for an unknown route or for the
// namespace proves nothing about it.
func (r refusal) saysAbsent(resource, name string) bool {
	return r.Code == http.StatusNotFound && r.Details.Kind == resource && r.Details.Name == name
}

// retryAfter is how long a server that sheds load wants to be left alone.
func (r refusal) retryAfter() time.Duration {
	least := 0
	if r.Code == http.StatusTooManyRequests {
		least = 1
	}
	return time.Duration(min(max(r.Details.RetryAfterSeconds, least), longestRetryAfterSeconds)) * time.Second
}
