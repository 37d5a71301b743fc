package login

import (
	"errors"
	"net/url"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl has this provider too.
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ProviderFailure rewords an error of an auth-provider, which client-go runs. An issuer's answer may quote a secret.
func ProviderFailure(provider *clientcmdapi.AuthProviderConfig, cause error) error {
	text := cause.Error()
	for _, setting := range []string{"refresh-token", "client-secret", "id-token"} {
		if secret := provider.Config[setting]; secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	if issuer, err := url.Parse(provider.Config["idp-issuer-url"]); err == nil && issuer.Host != "" {
		_, through, _ := Proxy(issuer, nil)
		text = "from the issuer at " + issuer.Host + through + ": " + text
	}
	return errors.New(text)
}
