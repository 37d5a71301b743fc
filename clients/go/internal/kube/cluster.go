// Package kube makes the client's requests to the API server.
//
// It takes client-go's settings and none of its clients. Those resend writes and limit the rate, which would hide a
// request's fate and delay renewals.
package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
	"dlock.dev/client/internal/login"
)

// Cluster is one client's way to one namespace.
type Cluster struct {
	link
	Namespace string
	// Server names the API server, and any proxy, in messages.
	Server string

	// clientID labels the claims, so that the watch sees no others.
	clientID      string
	address       *url.URL
	transport     http.RoundTripper
	credentials   *login.Keeper
	provider      *clientcmdapi.AuthProviderConfig
	isClosed      atomic.Bool
	lastHeartbeat sharedReply
}

// Connect runs the user's login plugin, if there is one, and makes no request.
func Connect(config rest.Config, namespace string) (*Cluster, *contender.Error) {
	if err := api.CheckNamespace(namespace); err != nil {
		return nil, contender.Errorf(contender.Invalid, "%s", err)
	}
	address, _, err := rest.DefaultServerUrlFor(&config)
	if err != nil {
		// Its message would repeat the address, with any password in it.
		return nil, unavailable("the cluster's `server` is not a URL like https://host:6443: check the kubeconfig")
	}
	c := &Cluster{Namespace: namespace, clientID: rand.Text(), address: address, provider: config.AuthProvider}
	c.Server = "the API server at " + address.Host
	if c.credentials, err = login.Keep(&config); err != nil {
		return nil, noCredentials(err, c.Server)
	}
	config.UserAgent = cmp.Or(config.UserAgent, "dlock-go")
	if c.base = config.Transport; c.base == nil {
		err = c.openPool(&config)
	} else if config.CAFile != "" || len(config.CAData) > 0 || c.credentials.Current().Certificate != "" {
		return nil, contender.Errorf(contender.Invalid, "a config with a Transport cannot have certificates: give them to it")
	}
	if err == nil {
		c.transport, err = rest.HTTPWrappersForConfig(&config, &c.link)
	}
	if err != nil {
		return nil, unavailable("cannot use the settings for %s (%s): check the kubeconfig", c.Server, login.Describe(err))
	}
	return c, nil
}

// openPool makes a transport of the client's own: those of client-go are shared, and some keep goroutines for ever.
func (c *Cluster) openPool(config *rest.Config) error {
	proxy, through, err := login.Proxy(c.address, config.Proxy)
	if err != nil {
		return err
	}
	c.Server += through
	// With HTTP/2 a holder's second try would share the dead connection of its first.
	config.NextProtos = []string{"http/1.1"}
	c.pool = &http.Transport{
		Proxy:               http.ProxyURL(proxy),
		DialContext:         config.Dial,
		DisableCompression:  config.DisableCompression,
		TLSHandshakeTimeout: handshakeTime,
		IdleConnTimeout:     idleTime,
		MaxIdleConnsPerHost: idleConnections,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
			if code := answer.StatusCode; code != http.StatusOK {
				return fmt.Errorf("the proxy answered %d %s", code, http.StatusText(code))
			}
			return nil
		},
	}
	if config.Proxy != nil {
		c.pool.Proxy = config.Proxy
	}
	if config.Dial == nil {
		c.pool.DialContext = (&net.Dialer{Timeout: connectTime}).DialContext
	}
	c.pool.TLSClientConfig, err = rest.TLSConfigFor(config)
	return err
}

// Close ends the work in the background. A later request still works, and keeps no connection.
func (c *Cluster) Close() {
	c.isClosed.Store(true)
	c.credentials.Close()
	c.closeIdleConnections()
}
