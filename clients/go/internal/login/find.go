// Package login finds the cluster and the namespace, and keeps the user's credentials fresh.
package login

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"dlock.dev/client/internal/api"
	"dlock.dev/client/internal/contender"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

var (
	userInURL = regexp.MustCompile(`://\S*@`)
	// whereInFile is what a parser's complaint can show without quoting the file, which has secrets.
	whereInFile = regexp.MustCompile(`config file "[^"]*"|line \d+|field [\w.-]+|duplicate name "[^"]*"`)
)

// Find looks where the command line does. The namespace is the caller's, or empty to have one picked.
func Find(namespace string) (*rest.Config, string, *contender.Error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	whyEmpty := "no kubeconfig names one"
	rules.Warner = func(error) { whyEmpty = "cannot read " + os.Getenv("KUBECONFIG") }
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	files, err := loader.RawConfig()
	if err != nil {
		return nil, "", unusable("cannot read " + strings.Join(whereInFile.FindAllString(err.Error(), -1), ", ") +
			": `kubectl config view` says why")
	}
	config, picked, err := choose(files, rules)
	switch {
	case clientcmd.IsEmptyConfig(err):
		// client-go's own words advise a variable that it no longer reads.
		return nil, "", contender.Errorf(contender.Unavailable,
			"found no cluster: set KUBECONFIG, or run in a Pod with a ServiceAccount (%s)", whyEmpty)
	case err != nil && strings.Contains(err.Error(), "'proxy-url'"):
		return nil, "", unusable(badProxy("proxy-url").Error())
	case err != nil:
		return nil, "", unusable(Describe(err))
	}
	if chosen := cmp.Or(namespace, os.Getenv("DLOCK_NAMESPACE")); chosen != "" {
		if err := api.CheckNamespace(chosen); err != nil && namespace == "" {
			return nil, "", contender.Errorf(contender.Invalid, "DLOCK_NAMESPACE: %s", err)
		}
		return config, chosen, nil
	}
	// In a Pod, client-go has rules of its own. A program that follows them would take another lock of the same name.
	if other, _, err := loader.Namespace(); err == nil && other != picked {
		return nil, "", contender.Errorf(contender.Invalid, "the namespace could be %[1]s or %[2]s: the dlock command "+
			"uses %[1]s here, and client-go and earlier Go clients use %[2]s. Set DLOCK_NAMESPACE=%[2]s to keep their "+
			"locks, or DLOCK_NAMESPACE=%[1]s", picked, other)
	}
	return config, picked, nil
}

func choose(files clientcmdapi.Config, access clientcmd.ConfigAccess) (*rest.Config, string, error) {
	context, isKnown := files.Contexts[files.CurrentContext]
	context = cmp.Or(context, &clientcmdapi.Context{})
	namesNoCluster := context.Cluster == "" && (isKnown || files.CurrentContext == "")
	// A kubeconfig that was asked for never gives way to the Pod's cluster, where the same name is another lock.
	if namesNoCluster && os.Getenv("KUBECONFIG") == "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		config, err := rest.InClusterConfig()
		own, unread := os.ReadFile(podNamespaceFile)
		return config, cmp.Or(context.Namespace, strings.TrimSpace(string(own))), errors.Join(err, unread)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(files, "", &clientcmd.ConfigOverrides{}, access).ClientConfig()
	return config, cmp.Or(context.Namespace, "default"), err
}

func unusable(why string) *contender.Error {
	return contender.Errorf(contender.Unavailable, "cannot use the kubeconfig or the ServiceAccount: %s", why)
}

// Describe leaves out the user and password of any URL, such as a proxy's.
func Describe(cause error) string {
	return api.Brief(userInURL.ReplaceAllString(cause.Error(), "://"), 500)
}
