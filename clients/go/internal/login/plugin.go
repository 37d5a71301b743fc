package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/term"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

// runPlugin speaks both versions of ExecCredential, which have the same fields.
func runPlugin(ctx context.Context, config *rest.Config) (_ Credential, expires time.Time, _ error) {
	plugin := config.ExecProvider
	fail := func(format string, args ...any) (Credential, time.Time, error) {
		return Credential{}, expires, fmt.Errorf("the login plugin %s %s", plugin.Command, fmt.Sprintf(format, args...))
	}
	isInteractive := plugin.InteractiveMode != clientcmdapi.NeverExecInteractiveMode && !plugin.StdinUnavailable &&
		term.IsTerminal(int(os.Stdin.Fd()))
	if plugin.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode && !isInteractive {
		return fail("must prompt, and standard input is not a terminal")
	}
	info, err := execInfo(config, isInteractive)
	if err != nil {
		return fail("cannot be told of the cluster: %v", err)
	}

	command := exec.CommandContext(ctx, plugin.Command, plugin.Args...)
	// A plugin may leave a browser running that has its output open.
	command.Env, command.Stderr, command.WaitDelay = os.Environ(), os.Stderr, time.Second
	for _, variable := range plugin.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	command.Env = append(command.Env, "KUBERNETES_EXEC_INFO="+string(info))
	if isInteractive {
		command.Stdin = os.Stdin
	}
	var answer authentication.ExecCredential
	switch output, err := command.Output(); {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		return fail("%s", strings.TrimSpace("was not found. "+plugin.InstallHint))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return fail("failed with %v", err)
	case yaml.Unmarshal(output, &answer) != nil || answer.APIVersion != plugin.APIVersion || answer.Status == nil:
		return fail("printed no ExecCredential of %s", plugin.APIVersion)
	}
	status := answer.Status
	if status.Token == "" && status.ClientCertificateData == "" {
		return fail("gave neither a token nor a certificate")
	}
	if status.ExpirationTimestamp != nil {
		expires = status.ExpirationTimestamp.Time
	}
	return Credential{strings.TrimSpace(status.Token), status.ClientCertificateData, status.ClientKeyData}, expires, nil
}

func execInfo(config *rest.Config, isInteractive bool) ([]byte, error) {
	var info authentication.ExecCredential
	info.Kind, info.APIVersion, info.Spec.Interactive = "ExecCredential", config.ExecProvider.APIVersion, isInteractive
	if config.ExecProvider.ProvideClusterInfo {
		info.Spec.Cluster = &authentication.Cluster{}
		cluster, err := rest.ConfigToExecCluster(config)
		if err == nil {
			err = authentication.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, info.Spec.Cluster, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(info)
}
