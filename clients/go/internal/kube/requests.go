package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

const (
	apiVersion  = "dlock.dev/v1alpha1"
	claims      = "lockclaims"
	locks       = "distributedlocks"
	clientLabel = "dlock.dev/client"
	// A restored claim has no client, and would take its lock for nobody.
	noBackupLabel = "velero.io/exclude-from-backup"
)

// Without Strict, older CRDs would drop a newer field in silence.
var writeQuery = url.Values{"fieldManager": {"dlock"}, "fieldValidation": {"Strict"}}

type object = map[string]any

// pathTo takes only checked namespaces and object names, never the user's text.
func pathTo(namespace, resource, name string) string {
	return path.Join("/apis", apiVersion, "namespaces", namespace, resource, name)
}

func (c *Cluster) lockPath(spec *api.Spec) string {
	return pathTo(cmp.Or(spec.LockNamespace, c.Namespace), locks, api.LockObjectName(spec.Lock))
}

// Perform makes a contender's call about the claim of this name.
func (c *Cluster) Perform(ctx context.Context, name string, call contender.Call) contender.Reply {
	if call.Verb == contender.Heartbeat {
		return c.heartbeat(ctx, call.Timeout)
	}
	var claim api.Claim
	var answer any = &claim
	if call.Verb == contender.Delete {
		answer = &struct{}{}
	}
	request := c.requestFor(name, call)
	failed := c.fetch(ctx, request, call.Timeout, answer)
	switch {
	case failed == nil && call.Verb == contender.Delete:
		return contender.Reply{Deleted: true}
	case failed == nil && claim.Meta.UID != "":
		return contender.Reply{Claim: &claim}
	case failed == nil:
		failed = &fault{reach: mayHaveArrived, cause: errors.New("the answer is not a claim")}
	case call.Verb != contender.Create && failed.refusal.saysAbsent(claims, name):
		return contender.Reply{}
	}
	// Another UID is reported as a conflict or an invalid change. Only a read tells it from other rejections.
	if code := failed.refusal.Code; request.method == http.MethodPatch && (code == 409 || code == 422) {
		present := c.read(ctx, name, call.Timeout)
		if present.Claim == nil || present.Claim.Meta.UID != call.Claim.Meta.UID {
			return contender.Reply{Failure: present.Failure}
		}
	}
	return contender.Reply{Failure: c.failure(failed)}
}

func (c *Cluster) read(ctx context.Context, name string, timeout time.Duration) contender.Reply {
	return c.Perform(ctx, name, contender.Call{Verb: contender.Read, Timeout: timeout})
}

func (c *Cluster) requestFor(name string, call contender.Call) request {
	at := pathTo(c.Namespace, claims, name)
	patch := func(metadata, spec object) request {
		return request{http.MethodPatch, at, writeQuery, object{"metadata": metadata, "spec": spec}}
	}
	switch call.Verb {
	case contender.Create:
		spec := *call.Spec
		spec.RenewTime = newRenewTime() + api.Unacknowledged
		metadata := object{"name": name, "labels": object{clientLabel: c.clientID, noBackupLabel: "true"}}
		claim := object{"apiVersion": apiVersion, "kind": "LockClaim", "metadata": metadata, "spec": spec}
		return request{http.MethodPost, pathTo(c.Namespace, claims, ""), writeQuery, claim}
	case contender.Renew:
		spec := object{"renewTime": newRenewTime()}
		if call.TTL.IsSet() {
			spec["ttl"] = call.TTL
		}
		return patch(sameClaim(call.Claim), spec)
	case contender.KeepPlace:
		return patch(sameVersion(call.Claim), object{"renewTime": newRenewTime() + api.Unacknowledged})
	case contender.SetAbandon:
		return patch(sameClaim(call.Claim), object{"abandon": call.Reason})
	case contender.SetDone:
		return patch(sameClaim(call.Claim), object{"done": true})
	case contender.Delete:
		return request{method: http.MethodDelete, path: at, body: object{"preconditions": sameVersion(call.Claim)}}
	}
	return request{method: http.MethodGet, path: at}
}

func sameClaim(claim *api.Claim) object { return object{"uid": claim.Meta.UID} }

func sameVersion(claim *api.Claim) object {
	return object{"uid": claim.Meta.UID, "resourceVersion": strconv.FormatUint(claim.Meta.Version, 10)}
}

// A repeated value would be a silent no-op, so this does not rely on the clock moving.
func newRenewTime() string {
	return time.Now().UTC().Format("2006-01-02T15:04:05.000Z ") + rand.Text()[:8]
}

// LockOf reads the lock that a spec asks for. If that fails, the lock is empty.
func (c *Cluster) LockOf(ctx context.Context, spec *api.Spec, timeout time.Duration) *api.Lock {
	var lock api.Lock
	if c.fetch(ctx, request{method: http.MethodGet, path: c.lockPath(spec)}, timeout, &lock) != nil {
		return &api.Lock{}
	}
	return &lock
}
