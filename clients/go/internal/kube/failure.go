package kube

import (
	"regexp"
	"strings"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/login"
)

// fault is why a request failed.
type fault struct {
	reach   reach
	cause   error
	refusal refusal
}

// reach is how far a failed request got.
type reach int

const (
	lacksCredentials reach = iota
	awaitsLogin
	neverConnected
	mayHaveArrived
	timedOut
	refused
)

var unknownField = regexp.MustCompile(`strict decoding error: unknown field "([^"]*)"`)

// failure says what a fault means to the contender and to its caller.
func (c *Cluster) failure(f *fault) *contender.Failure {
	if f == nil {
		return nil
	}
	failure := &contender.Failure{Kind: contender.Unanswered, IsFirstContact: c.isFirstContact()}
	switch f.reach {
	case lacksCredentials:
		failure.Kind, failure.Error = contender.Denied, noCredentials(f.cause, c.Server)
	case awaitsLogin:
		failure.Kind = contender.Unserved
		failure.Error = unavailable("still waiting for %s to give credentials for %s: finish the login",
			c.credentials.Source(), c.Server)
	case neverConnected:
		failure.Kind, failure.Error = contender.Unserved, contender.Unreachable(c.Server, login.Describe(f.cause))
	case mayHaveArrived:
		failure.Error = contender.Unreachable(c.Server, login.Describe(f.cause))
	case timedOut:
		failure.Error = contender.NoAnswer(c.Server)
		if !failure.IsFirstContact {
			failure.Error = unavailable("%s gave no answer in time: it, its etcd or the network is slow or down. "+
				"Check `kubectl get --raw /readyz`", c.Server)
		}
	case refused:
		failure.Kind, failure.Error = kindOf(f.refusal.Code), c.explain(f.refusal)
		failure.RetryAfter = f.refusal.retryAfter()
	}
	return failure
}

func kindOf(code int) contender.FailureKind {
	switch {
	case code == 401 || code == 403:
		return contender.Denied
	case code == 409:
		return contender.Conflict
	case code == 429:
		return contender.Unserved
	case code == 408 || code >= 500:
		return contender.Unanswered
	}
	return contender.Rejected
}

func (c *Cluster) explain(r refusal) *contender.Error {
	said := api.Brief(r.Message, 600)
	says := func(words string) bool { return strings.Contains(r.Message, words) }
	switch code, lacking := r.Code, optionThatCRDsLack(r.Message); {
	case code == 401:
		return contender.Errorf(contender.Unauthenticated,
			"%s does not accept the credentials: log in again, or use a fresh token", c.Server)
	case code == 403 && says(`" cannot `) && says(`in API group "dlock.dev"`):
		return contender.Errorf(contender.Forbidden, "%s: ask for a RoleBinding to the ClusterRole dlock-user there", said)
	case code == 403 && says("exceeded quota: "):
		return contender.Errorf(contender.Forbidden, "a quota refuses the claim (%s): delete old claims, or raise it. "+
			"See `kubectl describe quota -n %s`", said, c.Namespace)
	case code == 403:
		return contender.Errorf(contender.Forbidden, "%s", said)
	case code == 404 && r.Details.Kind == "namespaces":
		return contender.Errorf(contender.Invalid,
			"the namespace %[1]s does not exist: name another, or run `kubectl create namespace %[1]s`", c.Namespace)
	case code == 404:
		return unavailable("dlock is not installed in this cluster (its CRDs are missing): check the context, or " +
			"follow the README to `helm install` it")
	case code == 400 && says("HTTP request to an HTTPS server"):
		return unavailable("%s wants TLS: begin the kubeconfig's `server` with https://", c.Server)
	case (code == 400 || code == 422) && lacking != "":
		return unavailable("the CRDs in this cluster are older than this client, and lack %s: upgrade dlock with "+
			"`helm upgrade`", lacking)
	case code == 400 || code == 413 || code == 422:
		return contender.Errorf(contender.Invalid, "%s", said)
	}
	return unavailable("%s answered %d (%s): try again", c.Server, r.Code, said)
}

func optionThatCRDsLack(rejection string) string {
	// The rejection quotes the request first, and with it the user's text.
	if found := unknownField.FindAllStringSubmatch(rejection, -1); found != nil {
		return api.Brief(found[len(found)-1][1], 100)
	}
	return ""
}

func noCredentials(cause error, server string) *contender.Error {
	return contender.Errorf(contender.Unauthenticated,
		"cannot get credentials for %s (%s): log in again", server, login.Describe(cause))
}

func unavailable(format string, args ...any) *contender.Error {
	return contender.Errorf(contender.Unavailable, format, args...)
}
