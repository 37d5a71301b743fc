//go:build habitats

package dlock_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	dlock "dlock.dev/client"
)

const shortTTL = 6 * time.Second

// newToken gives the token of a new user of locks, and a function that returns once the API server refuses it.
func newToken(t *testing.T) (token string, withdraw func()) {
	config, namespace := testCluster(t)
	name := newLock()
	kubectl(t, "create", "serviceaccount", name)
	kubectl(t, "create", "role", name, "--verb=*", "--resource=lockclaims")
	kubectl(t, "create", "rolebinding", name, "--role="+name, "--serviceaccount="+namespace+":"+name)
	token = strings.TrimSpace(kubectl(t, "create", "token", name))
	return token, func() {
		kubectl(t, "delete", "serviceaccount", name)
		config.BearerToken = token
		client, err := rest.HTTPClientFor(config)
		succeeds(t, err)
		eventually(t, "the token is refused", func() bool {
			response, err := client.Get(config.Host + "/version")
			succeeds(t, err)
			defer response.Body.Close()
			return response.StatusCode == http.StatusUnauthorized
		})
	}
}

// newCertificate gives an administrator's certificate and key, in PEM.
func newCertificate(t *testing.T, expires time.Time) (certificate, key string) {
	folder := filepath.Join(filepath.Dir(os.Getenv("DLOCK_TEST_KUBECONFIG")), "pki")
	authority, err := tls.LoadX509KeyPair(filepath.Join(folder, "clients.crt"), filepath.Join(folder, "clients.key"))
	succeeds(t, err)
	public, private, err := ed25519.GenerateKey(nil)
	succeeds(t, err)
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "carol", Organization: []string{"system:masters"}},
		NotAfter:    expires,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, authority.Leaf, public, authority.PrivateKey)
	succeeds(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	succeeds(t, err)
	encode := func(label string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: data}))
	}
	return encode("CERTIFICATE", signed), encode("PRIVATE KEY", secret)
}

func withFiles(change func(*rest.Config)) func(*rest.Config) {
	return func(config *rest.Config) {
		*config = *rest.AnonymousClientConfig(config)
		change(config)
	}
}

// slowPlugin prints the status that was last given to issue. Each run but the first takes longer than shortTTL.
func slowPlugin(t *testing.T) (login func(*rest.Config), issue func(status map[string]any)) {
	file := filepath.Join(t.TempDir(), "credential")
	return withPlugin(t, `if [ -e "$0" ]; then sleep 7; fi; : >"$0"; cat `+file), func(status map[string]any) {
		text, err := json.Marshal(map[string]any{
			"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status,
		})
		succeeds(t, err)
		write(t, file, string(text))
	}
}

// isRenewedAfter requires a renewal that is sent after the moment to count.
func isRenewedAfter(t *testing.T, hold *dlock.Hold, moment time.Time) {
	t.Helper()
	eventually(t, "the hold is renewed", func() bool {
		now := time.Now()
		left, _ := hold.ValidFor()
		succeeds(t, hold.Err())
		return now.Add(left - shortTTL).After(moment)
	})
}

func TestHabitatAHoldOutlastsTheTokensOfAFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "token")
	token, withdraw := newToken(t)
	write(t, file, token)
	client := newClient(t, withFiles(func(config *rest.Config) { config.BearerTokenFile = file }))
	hold := acquire(t, client, newLock(), dlock.WithTTL(shortTTL))
	for range 3 {
		withdrawOld := withdraw
		token, withdraw = newToken(t)
		write(t, file, token+"\n")
		withdrawOld()
		isRenewedAfter(t, hold, time.Now())
	}
	succeeds(t, hold.Release())
}

func TestHabitatAHoldOutlastsTheCertificateOfAFile(t *testing.T) {
	t.Parallel()
	file, expires := filepath.Join(t.TempDir(), "both"), time.Now().Add(15*time.Second)
	certificate, key := newCertificate(t, expires)
	write(t, file, certificate+key)
	client := newClient(t, withFiles(func(config *rest.Config) { config.CertFile, config.KeyFile = file, file }))
	hold := acquire(t, client, newLock(), dlock.WithTTL(shortTTL))
	certificate, key = newCertificate(t, expires.Add(time.Hour))
	write(t, file, certificate+key)
	isRenewedAfter(t, hold, expires.Add(time.Second))
	succeeds(t, hold.Release())
}

func TestHabitatAHoldOutlastsTheCertificateOfASlowPlugin(t *testing.T) {
	t.Parallel()
	login, issue := slowPlugin(t)
	expires := time.Now().Add(30 * time.Second)
	issueUntil := func(expires time.Time) {
		certificate, key := newCertificate(t, expires)
		issue(map[string]any{"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": expires})
	}
	issueUntil(expires)
	hold := acquire(t, newClient(t, login), newLock(), dlock.WithTTL(shortTTL))
	issueUntil(expires.Add(time.Hour))
	isRenewedAfter(t, hold, expires.Add(time.Second))
	succeeds(t, hold.Release())
}

func TestHabitatAHoldKeepsATokenThatWorksIfASlowPluginGivesABadOne(t *testing.T) {
	t.Parallel()
	config, _ := testCluster(t)
	login, issue := slowPlugin(t)
	issue(map[string]any{"token": config.BearerToken, "expirationTimestamp": time.Now().Add(4 * time.Second)})
	var wasTried atomic.Bool
	client := newClient(t, login, tapped(func(request *http.Request) {
		wasTried.CompareAndSwap(false, request.Header.Get("Authorization") == "Bearer bad")
	}))
	issue(map[string]any{"token": "bad"})
	hold := acquire(t, client, newLock(), dlock.WithTTL(shortTTL))
	eventually(t, "the bad token is tried", func() bool { return wasTried.Load() || hold.Err() != nil })
	isRenewedAfter(t, hold, time.Now())
	succeeds(t, hold.Release())
}

func TestHabitatCloseLeavesNoGoroutineOfAPluginOrOfAReleaseThatHang(t *testing.T) {
	way, cut := cuttable(t)
	client := newClient(t, withPlugin(t, `if [ -e "$0" ]; then exec sleep 600; fi; : >"$0"
		printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
			"status": {"token": "%s", "expirationTimestamp": "2001-01-01T00:00:00Z"}}' "$1"`), way)
	hold := acquire(t, client, newLock(), dlock.WithTTL(shortTTL))
	eventually(t, "the plugin runs again", func() bool { return goroutines("login.runPlugin") == 1 })
	cut()
	fails(t, awaitEnd(t, hold.Context()), dlock.ErrLost, "no renewal")
	equal(t, hold.Release(), hold.Err())
	succeeds(t, client.Close())
	eventually(t, "its goroutines have ended", func() bool { return goroutines(ownCode, "net/http.", "os/exec.") == 0 })
}
