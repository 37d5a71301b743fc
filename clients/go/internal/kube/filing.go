package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

const userNameTime = 2 * time.Second

// File makes a call of the filing, with the requests that ReenterEnclosing and OverrideFreeze add to it.
func (c *Cluster) File(ctx context.Context, name string, call contender.Call) contender.Reply {
	timeout := call.Timeout
	if call.Verb == contender.Create {
		spec := *call.Spec
		call.Spec = &spec
		if failure := c.reenter(ctx, &spec, timeout); failure != nil {
			return contender.Reply{Failure: failure}
		}
		if failure := c.tryOverride(ctx, &spec, timeout); failure != nil {
			return contender.Reply{Failure: failure}
		}
	}
	reply := c.Perform(ctx, name, call)
	if claim := reply.Claim; claim != nil && claim.IsQueued() && claim.Spec.OverrideFreeze != "" {
		if failed := c.recordOverride(ctx, claim, timeout); failed != nil {
			reply = contender.Reply{Failure: c.failureAsAdmin(failed)}
			// The claim exists by now, so the contender must look for it again.
			reply.Failure.Kind = contender.Unanswered
		}
	}
	return reply
}

// reenter fails if the enclosing hold is over: a new one would hide that the caller has not had the lock all along.
func (c *Cluster) reenter(ctx context.Context, spec *api.Spec, timeout time.Duration) *contender.Failure {
	if !spec.ReenterEnclosing || spec.Reenters.Name != "" {
		return nil
	}
	var lost *contender.Failure
	for _, name := range slices.Backward(api.EnclosingNames()) {
		ended := &contender.Failure{Kind: contender.Rejected, Error: contender.Errorf(contender.Lost,
			"the enclosing claim %s does not hold %s: for a new hold, unset DLOCK_CLAIM", name, spec.Lock).Because(contender.Gone)}
		reply := c.read(ctx, name, timeout)
		switch claim := reply.Claim; {
		case reply.Failure != nil:
			return reply.Failure
		case claim == nil && api.IsHashedFrom(name, spec.Lock):
			lost = ended
		case claim == nil || c.lockPath(&claim.Spec) != c.lockPath(spec):
		case claim.Status.Phase != api.Held || contender.LossOf(claim) != nil:
			return ended
		default:
			spec.Reenters = api.ObjectRef{Name: name, UID: claim.Meta.UID}
			return nil
		}
	}
	return lost
}

// tryOverride tries the right first, so that a caller without it changes nothing.
func (c *Cluster) tryOverride(ctx context.Context, spec *api.Spec, timeout time.Duration) *contender.Failure {
	if spec.OverrideFreeze == "" {
		return nil
	}
	dryRun := request{http.MethodPatch, c.lockPath(spec), url.Values{"dryRun": {"All"}}, object{}}
	switch failed := c.fetch(ctx, dryRun, timeout, &struct{}{}); {
	case failed == nil:
	case failed.refusal.Code == http.StatusNotFound:
		// A lock that does not exist has no freeze.
		spec.OverrideFreeze = ""
	default:
		return c.failureAsAdmin(failed)
	}
	return nil
}

func (c *Cluster) recordOverride(ctx context.Context, claim *api.Claim, timeout time.Duration) *fault {
	record := map[string]string{"reason": claim.Spec.OverrideFreeze}
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	whoAmI := request{method: http.MethodPost, path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", body: object{}}
	if c.fetch(ctx, whoAmI, userNameTime, &review) == nil {
		record["by"] = api.FirstChars(review.Status.UserInfo.Username, api.MaxHolderChars)
	}
	text, _ := json.Marshal(record)
	patch := object{"metadata": object{"annotations": object{"dlock.dev/override-" + claim.Meta.UID: string(text)}}}
	return c.fetch(ctx, request{http.MethodPatch, c.lockPath(&claim.Spec), writeQuery, patch}, timeout, &struct{}{})
}

func (c *Cluster) failureAsAdmin(f *fault) *contender.Failure {
	failure := c.failure(f)
	failure.Error.Message = strings.Replace(failure.Error.Message, "ClusterRole dlock-user", "ClusterRole dlock-admin", 1)
	return failure
}
