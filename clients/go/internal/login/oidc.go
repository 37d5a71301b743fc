package login

import (
	"errors"
	"net/url"
	"regexp"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl has this provider too.
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// issuersWords are what follows the code of an issuer's refusal. They may quote the refresh token.
var issuersWords = regexp.MustCompile(`(?s)(oauth2: (?:"[^"]*"|cannot fetch token: \d+)).*`)

// ProviderFailure rewords an error of an auth-provider, which client-go runs.
func ProviderFailure(provider *clientcmdapi.AuthProviderConfig, cause error) error {
	text := issuersWords.ReplaceAllString(cause.Error(), "$1")
	if issuer, err := url.Parse(provider.Config["idp-issuer-url"]); err == nil && issuer.Host != "" {
		_, through, _ := Proxy(issuer, nil)
		text = "from the issuer at " + issuer.Host + through + ": " + text
	}
	return errors.New(text)
}
