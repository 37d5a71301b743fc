// Package kube makes the client's requests to the API server.
//
// It takes client-go's transport, with its credentials, proxies and TLS, and none of the layers above. Those resend
// writes and limit the rate, which would hide a request's fate and delay renewals.
package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"sync/atomic"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl has this provider too.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

// Cluster is one client's way to one namespace.
type Cluster struct {
	link
	Namespace string
	// Server names the API server in messages.
	Server string

	// clientID labels the claims, so that the watch sees no others.
	clientID       string
	address        *url.URL
	transport      http.RoundTripper
	hasLoginPlugin bool
	isClosed       atomic.Bool
}

// FindConfig looks where kubectl does, and then for the Pod's ServiceAccount.
func FindConfig() (config *rest.Config, namespace string, failure *contender.Error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", noCluster(err)
	}
	return config, namespace, nil
}

// Connect runs the user's login plugin, if there is one, and makes no request.
func Connect(config *rest.Config, namespace string) (*Cluster, *contender.Error) {
	if err := api.CheckNamespace(namespace); err != nil {
		return nil, contender.Errorf(contender.Invalid, "%s", err)
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		// Its message would repeat the address, with any password in it.
		return nil, contender.Errorf(contender.Unavailable,
			"the cluster's `server` is not a URL like https://host:6443: check the kubeconfig")
	}
	c := &Cluster{
		Namespace:      namespace,
		Server:         "the API server at " + address.Host,
		clientID:       rand.Text(),
		address:        address,
		hasLoginPlugin: config.ExecProvider != nil,
	}
	if c.transport, err = c.newTransport(*config); err != nil {
		return nil, badSettings(err, c.Server)
	}
	if c.hasLoginPlugin {
		if failure := c.logIn(); failure != nil {
			return nil, failure
		}
	}
	return c, nil
}

func (c *Cluster) newTransport(config rest.Config) (http.RoundTripper, error) {
	config.UserAgent = cmp.Or(config.UserAgent, "dlock-go")
	// With HTTP/2 a holder's second try would share the dead connection of its first.
	config.NextProtos = []string{"http/1.1"}
	config.WrapTransport = transport.Wrappers(func(base http.RoundTripper) http.RoundTripper {
		c.base = base
		// client-go shares its transports, and this client closes idle connections.
		if shared, isPlain := base.(*http.Transport); isPlain && config.Transport == nil {
			c.pool = shared.Clone()
			c.pool.MaxIdleConns, c.pool.MaxIdleConnsPerHost = idleConnections, idleConnections
			c.base = c.pool
		}
		return &c.link
	}, config.WrapTransport)
	return rest.TransportFor(&config)
}

// logIn gives the plugin as long as its user takes, which no request could. client-go runs it only for a request, so
// this makes one that is cancelled already.
func (c *Cluster) logIn() *contender.Error {
	var got progress
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), progressKey{}, &got))
	cancel()
	_, err := c.roundTrip(ctx, request{method: http.MethodGet, path: "/version"})
	if err != nil && !got.hasCredentials.Load() {
		return noCredentials(err, c.Server)
	}
	return nil
}

// Close closes the idle connections. A later request still works, and keeps none.
func (c *Cluster) Close() {
	c.isClosed.Store(true)
	c.closeIdleConnections()
}
