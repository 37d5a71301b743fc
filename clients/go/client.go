package dlock

import (
	"k8s.io/client-go/rest"

	"dlock.dev/client/internal/engine"
	"dlock.dev/client/internal/kube"
	"dlock.dev/client/internal/login"
)

// Client is a way to the locks of one cluster, with its claims in one namespace. It needs the ClusterRole dlock-user
// there. Make one and share it: all its claims wait on one watch.
type Client struct {
	namespace string
	cluster   *kube.Cluster
	engine    *engine.Engine
	observe   func(Event)
}

// ClientOption is a setting of a [Client], such as [WithObserver].
type ClientOption func(*Client)

// New finds the cluster as kubectl does, in KUBECONFIG or ~/.kube/config. If those name none and KUBECONFIG is unset,
// it uses the Pod's ServiceAccount. It runs the user's login plugin, if there is one, and makes no request.
//
// The namespace is DLOCK_NAMESPACE, or else the context's, or else the ServiceAccount's if that is used, or else
// default. Where client-go would pick another, as from POD_NAMESPACE, it fails with [ErrInvalid].
func New(options ...ClientOption) (*Client, error) {
	config, namespace, failure := login.Find("")
	if failure != nil {
		return nil, exported(failure)
	}
	return NewForConfig(config, namespace, options...)
}

// NewInNamespace is [New] with the given namespace.
func NewInNamespace(namespace string, options ...ClientOption) (*Client, error) {
	config, _, failure := login.Find(namespace)
	if failure != nil {
		return nil, exported(failure)
	}
	return NewForConfig(config, namespace, options...)
}

// NewForConfig uses the given cluster and credentials. It ignores the config's rate limit and time-out, since a
// delayed renewal loses a lock.
func NewForConfig(config *rest.Config, namespace string, options ...ClientOption) (*Client, error) {
	if config == nil {
		return nil, invalid("the config is nil: pass one, or call New")
	}
	cluster, failure := kube.Connect(*config, namespace)
	if failure != nil {
		return nil, exported(failure)
	}
	c := &Client{namespace: namespace, cluster: cluster, engine: engine.New(cluster)}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

// Namespace is that of the client's claims and, unless a request names another, of its locks.
func (c *Client) Namespace() string { return c.namespace }

// Close ends the client's work in the background. Its waiters fail with [ErrClosed], and it waits about 5 s at most
// for their claims to be deleted.
//
// Open holds turn invalid and are no longer renewed. They are not released, since their work may still run: each
// ends by its TTL, or by a call that ends it, which still works. The error is always nil.
func (c *Client) Close() error {
	c.engine.Close()
	return nil
}
