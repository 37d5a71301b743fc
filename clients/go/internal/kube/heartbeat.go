package kube

import (
	"context"
	"net/http"
	"path"
	"sync"
	"time"

	"dlock.dev/client/internal/clock"
	"dlock.dev/client/internal/contender"
)

const (
	heartbeatLease = "dlock-installation"
	// sharedFor is how long one read serves all the claims of a client.
	sharedFor = time.Second
)

type sharedReply struct {
	sync.Mutex
	contender.Reply
	until contender.Moment
}

// heartbeat gives the newest of the operators that serve all namespaces, or only this one.
func (c *Cluster) heartbeat(ctx context.Context, timeout time.Duration) contender.Reply {
	last := &c.lastHeartbeat
	last.Lock()
	defer last.Unlock()
	if clock.Now() < last.until {
		return last.Reply
	}
	var reply contender.Reply
	for _, namespace := range []string{"kube-public", c.Namespace} {
		var lease struct {
			Metadata struct {
				Annotations   map[string]string
				ManagedFields []struct{ Time time.Time }
			}
		}
		at := path.Join("/apis/coordination.k8s.io/v1/namespaces", namespace, "leases", heartbeatLease)
		failed := c.fetch(ctx, request{method: http.MethodGet, path: at}, timeout, &lease)
		if failed != nil && !failed.refusal.saysAbsent("leases", heartbeatLease) {
			reply = contender.Reply{Failure: c.failure(failed)}
			break
		}
		serves := lease.Metadata.Annotations["dlock.dev/serves"]
		for _, write := range lease.Metadata.ManagedFields {
			if (serves == "*" || serves == c.Namespace) && write.Time.After(reply.Heartbeat) {
				reply.Heartbeat = write.Time
			}
		}
	}
	if ctx.Err() == nil {
		last.Reply, last.until = reply, clock.Now()+sharedFor
	}
	return reply
}
