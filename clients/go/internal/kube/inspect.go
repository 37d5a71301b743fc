package kube

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

var selectorEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `=`, `\=`)

// Inspect reads a lock of the client's namespace, which is empty if it does not exist, and then the claims on it there.
func (c *Cluster) Inspect(ctx context.Context, text string) (lock *api.Lock, found []*api.Claim, err *contender.Error) {
	name := api.LockObjectName(text)
	err = repeat(ctx, func(timeout time.Duration) *contender.Failure {
		lock, found = &api.Lock{}, nil
		failed := c.fetch(ctx, request{method: http.MethodGet, path: pathTo(c.Namespace, locks, name)}, timeout, lock)
		if failed != nil && !failed.refusal.saysAbsent(locks, name) {
			return c.failure(failed)
		}
		spellings := map[string]bool{name: true, text: true}
		if api.LockObjectName(lock.Status.LockName) == name {
			spellings[lock.Status.LockName] = true
		}
		for spelling := range spellings {
			var list struct{ Items []*api.Claim }
			query := url.Values{"fieldSelector": {"spec.lock=" + selectorEscapes.Replace(spelling)}}
			if failed := c.fetch(ctx, request{http.MethodGet, pathTo(c.Namespace, claims, ""), query, nil}, timeout, &list); failed != nil {
				return c.failure(failed)
			}
			found = append(found, list.Items...)
		}
		return nil
	})
	isElsewhere := func(it *api.Claim) bool { return it.Spec.LockNamespace != "" && it.Spec.LockNamespace != c.Namespace }
	return lock, slices.DeleteFunc(found, isElsewhere), err
}
