package dlock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	dlock "dlock.dev/client"
)

// patience is for what should happen at once, on a machine that may be overloaded.
const patience = 90 * time.Second

var errWork = errors.New("the work failed")

// testCluster gives the namespace, with its operator, that hack/clients.sh has made.
func testCluster(t *testing.T) (*rest.Config, string) {
	t.Helper()
	// Without this check the tests would run against the user's own cluster.
	if os.Getenv("DLOCK_TEST_KUBECONFIG") == "" || os.Getenv("KUBECONFIG") == "" {
		t.Fatal("there is no test cluster: run `hack/clients.sh test go`")
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := loader.ClientConfig()
	succeeds(t, err)
	namespace, _, err := loader.Namespace()
	succeeds(t, err)
	return config, namespace
}

func newClient(t *testing.T, changes ...func(*rest.Config)) *dlock.Client {
	t.Helper()
	return newObservedClient(t, nil, changes...)
}

func newObservedClient(t *testing.T, observe func(dlock.Event), changes ...func(*rest.Config)) *dlock.Client {
	t.Helper()
	config, namespace := testCluster(t)
	for _, change := range changes {
		change(config)
	}
	client, err := dlock.NewForConfig(config, namespace, dlock.WithObserver(observe))
	succeeds(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// begin starts a parallel test with its own client and lock.
func begin(t *testing.T) (context.Context, *dlock.Client, string) {
	t.Parallel()
	return limited(t), newClient(t), newLock()
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	return ctx
}

func newLock() string { return "go-" + strings.ToLower(rand.Text()) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// tapped calls see before each request goes to the API server.
func tapped(see func(*http.Request)) func(*rest.Config) {
	return func(config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				see(request)
				return next.RoundTrip(request)
			})
		})
	}
}

func acquire(t *testing.T, client *dlock.Client, lock string, options ...dlock.Option) *dlock.Hold {
	t.Helper()
	hold, err := client.Acquire(limited(t), lock, options...)
	succeeds(t, err)
	return hold
}

// enqueue gives the end of an Acquire that has joined the queue.
func enqueue(ctx context.Context, t *testing.T, client *dlock.Client, lock string) <-chan error {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := client.Acquire(ctx, lock)
		ended <- err
	}()
	awaitWaiter(t, lock)
	return ended
}

func awaitWaiter(t *testing.T, lock string) {
	t.Helper()
	eventually(t, "a claim waits", func() bool { return strings.Contains(claims(t, lock, ".status.phase"), "Waiting") })
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	var complaint strings.Builder
	command := exec.Command("kubectl", args...)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		t.Fatalf("kubectl %v: %v: %s", args, err, &complaint)
	}
	return string(output)
}

// claims gives this field of each claim on the lock, with spaces between.
func claims(t *testing.T, lock, field string) string {
	t.Helper()
	return kubectl(t, "get", "lockclaims", "--field-selector=spec.lock="+lock, "-o=jsonpath={.items[*]"+field+"}")
}

func hasNoClaims(t *testing.T, lock string) {
	t.Helper()
	equal(t, claims(t, lock, ".metadata.name"), "")
}

func losesItsClaims(t *testing.T, lock string) {
	t.Helper()
	eventually(t, "the claims are gone", func() bool { return claims(t, lock, ".metadata.name") == "" })
}

// cuttable gives a way to make each later request hang until the test ends.
func cuttable(t *testing.T) (change func(*rest.Config), cut func()) {
	var isCut atomic.Bool
	return tapped(func(request *http.Request) {
		if isCut.Load() {
			select {
			case <-request.Context().Done():
			case <-t.Context().Done():
			}
		}
	}), func() { isCut.Store(true) }
}

func revoke(t *testing.T, hold *dlock.Hold) {
	t.Helper()
	kubectl(t, "patch", "lockclaim", hold.Claim(), "--type=merge", `--patch={"spec": {"revoke": "maintenance"}}`)
}

// write replaces the file in one step, as a kubelet does.
func write(t *testing.T, file, text string) {
	t.Helper()
	succeeds(t, os.MkdirAll(filepath.Dir(file), 0o700))
	succeeds(t, os.WriteFile(file+".new", []byte(text), 0o600))
	succeeds(t, os.Rename(file+".new", file))
}

func eventually(t *testing.T, what string, isSo func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !isSo(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func awaitEnd(t *testing.T, ctx context.Context) error {
	t.Helper()
	eventually(t, "the context ends", func() bool { return ctx.Err() != nil })
	return context.Cause(ctx)
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// fails requires this kind and these words, and gives the details if the error has any.
func fails(t *testing.T, err, kind error, words string) (details *dlock.Error) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q with the words %q", err, kind, words)
	}
	errors.As(err, &details)
	return details
}
