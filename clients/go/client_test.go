package dlock_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/flowcontrol"

	dlock "dlock.dev/client"
)

func TestNewTakesTheNamespaceOfTheKubeconfig(t *testing.T) {
	_, namespace := testCluster(t)
	client, err := dlock.New()
	succeeds(t, err)
	defer client.Close()
	equal(t, client.Namespace(), namespace)

	_, err = dlock.NewInNamespace("a/b")
	fails(t, err, dlock.ErrInvalid, "bad namespace")
}

func TestBadSettingsAreExplainedWithoutTheirSecrets(t *testing.T) {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", file)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	_, err := dlock.New()
	fails(t, err, dlock.ErrUnavailable, "found no cluster")

	for words, cluster := range map[string]string{
		"proxy-url": `{server: "https://127.0.0.1:1", proxy-url: "ftp://me:secret@127.0.0.1:1"}`,
		"line 1":    `{server: "secret" "secret"}`,
		"duplicate": `{server: "secret"}}, {name: c, cluster: {server: "secret"}`,
		"not a URL": `{server: "https://me:secret@127.0.0.1:port"}`,
	} {
		config := "{current-context: c, contexts: [{name: c, context: {cluster: c}}],\n" +
			" clusters: [{name: c, cluster: " + cluster + "}]}"
		succeeds(t, os.WriteFile(file, []byte(config), 0o600))
		_, err = dlock.New()
		equal(t, strings.Contains(fails(t, err, dlock.ErrUnavailable, words).Error(), "secret"), false)
	}
}

func TestRequestsUseHTTP1AndNoLimitOfTheConfig(t *testing.T) {
	ctx, _, lock := begin(t)
	var protocol atomic.Value
	client := newClient(t, func(config *rest.Config) {
		config.RateLimiter, config.Timeout = flowcontrol.NewFakeNeverRateLimiter(), time.Nanosecond
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				response, err := next.RoundTrip(request)
				if err == nil {
					protocol.Store(response.Proto)
				}
				return response, err
			})
		})
	})
	succeeds(t, client.Run(ctx, lock, succeed))
	equal(t, protocol.Load(), "HTTP/1.1")
}

// withPlugin replaces the credentials with a shell script, which gets a file of its own as $0, and the token as $1.
func withPlugin(t *testing.T, script string) func(*rest.Config) {
	return func(config *rest.Config) {
		token := config.BearerToken
		*config = *rest.AnonymousClientConfig(config)
		config.ExecProvider = &clientcmdapi.ExecConfig{
			APIVersion:      "client.authentication.k8s.io/v1",
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command:         "sh",
			Args:            []string{"-c", script, filepath.Join(t.TempDir(), "ran"), token},
		}
	}
}

func TestALoginPluginRunsAtTheStartAndAgainAfterA401(t *testing.T) {
	ctx, _, lock := begin(t)
	client := newClient(t, withPlugin(t, `
		if [ -e "$0" ]; then token=$1; else token=stale; : >"$0"; fi
		printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
			"status": {"token": "%s"}}' "$token"`))
	succeeds(t, client.Run(ctx, lock, succeed))

	config, namespace := testCluster(t)
	withPlugin(t, "exit 3")(config)
	_, err := dlock.NewForConfig(config, namespace)
	fails(t, err, dlock.ErrUnauthenticated, "exit status 3")
}

func TestAnErrorNamesTheProxyWithoutItsPassword(t *testing.T) {
	ctx, _, lock := begin(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()
	address := &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("me", "secret")}
	client := newClient(t, func(config *rest.Config) { config.Proxy = http.ProxyURL(address) })
	_, err := client.Acquire(ctx, lock)
	fails(t, err, dlock.ErrUnavailable, "through the proxy at "+address.Host)
	equal(t, strings.Contains(err.Error(), "secret"), false)
}

func TestAProxyVariableThatIsNoURLIsNotPassedBy(t *testing.T) {
	t.Setenv("NO_PROXY", "other.test")
	for _, proxy := range []string{"me:secret%zz@127.0.0.1:1", "http://127.0.0.1:31x8"} {
		t.Setenv("HTTPS_PROXY", proxy)
		_, err := dlock.NewForConfig(&rest.Config{Host: "https://api.test"}, "shop")
		equal(t, strings.Contains(fails(t, err, dlock.ErrUnavailable, "HTTPS_PROXY is not").Error(), "secret"), false)
		_, err = dlock.NewForConfig(&rest.Config{Host: "https://other.test"}, "shop")
		succeeds(t, err)
	}
}
