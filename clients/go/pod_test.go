//go:build habitats && linux

package dlock_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	dlock "dlock.dev/client"
)

// inPod runs the test again in a process that has a Pod's variables and, in a mount namespace of its own, a Pod's
// files. That Pod is in the namespace shop of the test cluster. It reports whether this is that process.
func inPod(t *testing.T) bool {
	if os.Getenv("TEST_IN_POD") != "" {
		return true
	}
	t.Parallel()
	config, _ := testCluster(t)
	succeeds(t, rest.LoadTLSFiles(config))
	home := t.TempDir()
	files := filepath.Join(home, "run/secrets/kubernetes.io/serviceaccount")
	for name, text := range map[string]string{"namespace": "shop\n", "token": config.BearerToken, "ca.crt": string(config.CAData)} {
		write(t, filepath.Join(files, name), text)
	}
	host, port, _ := strings.Cut(strings.TrimPrefix(config.Host, "https://"), ":")
	pod := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$HOME/run" /var/run && exec "$@"`,
		"sh", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	pod.Env = append(os.Environ(), "TEST_IN_POD=1", "HOME="+home, "KUBECONFIG=", "POD_NAMESPACE=",
		"KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	if output, err := pod.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v: %s", err, output)
	}
	return false
}

func TestHabitatAPodPicksTheNamespaceAndClusterThatTheCommandLineDoes(t *testing.T) {
	if !inPod(t) {
		return
	}
	withContext := func(fields string) string {
		return `{current-context: x, contexts: [{name: x, context: {` + fields + `}}],
			clusters: [{name: c, cluster: {server: "https://127.0.0.1:` + os.Getenv("KUBERNETES_SERVICE_PORT") + `"}}]}`
	}
	for name, it := range map[string]struct {
		// named is the file of KUBECONFIG, and usual is ~/.kube/config.
		named, usual, podNamespace, dlockNamespace string
		kind                                       error
		want                                       string
	}{
		"only the ServiceAccount":     {want: "shop"},
		"POD_NAMESPACE agrees":        {podNamespace: "shop", want: "shop"},
		"POD_NAMESPACE differs":       {podNamespace: "ops", kind: dlock.ErrInvalid, want: "DLOCK_NAMESPACE=ops"},
		"DLOCK_NAMESPACE settles it":  {podNamespace: "ops", dlockNamespace: "web", want: "web"},
		"a context has a namespace":   {named: withContext("cluster: c, namespace: web"), podNamespace: "ops", want: "web"},
		"a context has none":          {named: withContext("cluster: c"), kind: dlock.ErrInvalid, want: "default or shop"},
		"a context has none to agree": {named: withContext("cluster: c"), podNamespace: "default", want: "default"},
		"a context has only that":     {usual: withContext("namespace: web"), kind: dlock.ErrInvalid, want: "web or shop"},
		"no context is chosen":        {usual: "{}", want: "shop"},
		"the named file is empty":     {named: "{}", kind: dlock.ErrUnavailable, want: "found no cluster"},
		"the named file is missing":   {named: "-", kind: dlock.ErrUnavailable, want: "found no cluster"},
		"a named context is bare":     {named: withContext(""), kind: dlock.ErrUnavailable, want: "found no cluster"},
		"the usual cluster is absent": {usual: withContext("cluster: gone"), kind: dlock.ErrUnavailable, want: "found no cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, filepath.Join(os.Getenv("HOME"), ".kube/config"), it.usual)
			if it.named != "" {
				t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
			}
			if it.named != "" && it.named != "-" {
				write(t, os.Getenv("KUBECONFIG"), it.named)
			}
			t.Setenv("POD_NAMESPACE", it.podNamespace)
			t.Setenv("DLOCK_NAMESPACE", it.dlockNamespace)
			client, err := dlock.New()
			if it.kind != nil {
				fails(t, err, it.kind, it.want)
			} else {
				succeeds(t, err)
				equal(t, client.Namespace(), it.want)
			}
			// An argument settles the namespace, and never the cluster.
			_, err = dlock.NewInNamespace("chosen")
			equal(t, err != nil, it.kind == dlock.ErrUnavailable)
		})
	}
}
