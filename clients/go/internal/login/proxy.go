package login

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Proxy gives the proxy on the way to the target, if any, and words for it that can follow the target's name.
// configured is the choice of a kubeconfig or of the caller, which outranks the environment.
func Proxy(target *url.URL, configured func(*http.Request) (*url.URL, error)) (proxy *url.URL, words string, err error) {
	setting := "proxy-url"
	if configured != nil {
		proxy, err = configured(&http.Request{URL: target})
	} else {
		setting = strings.ToUpper(target.Scheme) + "_PROXY"
		proxy, err = fromEnvironment(target, setting)
	}
	if proxy != nil {
		words = fmt.Sprintf(" through the proxy at %s that %s names", proxy.Host, setting)
	}
	return proxy, words, err
}

func fromEnvironment(target *url.URL, setting string) (*url.URL, error) {
	variables := httpproxy.FromEnvironment()
	proxy, err := variables.ProxyFunc()(target)
	// Go takes a variable that it cannot parse for unset, and would go around the proxy.
	for _, variable := range []*string{&variables.HTTPProxy, &variables.HTTPSProxy} {
		if *variable != "" {
			*variable = "readable"
		}
	}
	// Or it finds no host, or takes the scheme for one.
	isRead := proxy != nil && proxy.Host != "" && !strings.HasSuffix(proxy.Host, ":")
	if meant, _ := variables.ProxyFunc()(target); meant != nil && !isRead {
		return nil, badProxy(setting)
	}
	return proxy, err
}

func badProxy(setting string) error {
	return fmt.Errorf("%s is not an http, https or socks5 URL, with any password percent-encoded", setting)
}
