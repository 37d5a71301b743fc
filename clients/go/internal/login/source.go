package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// fileLife is how long what was read from a file counts as fresh.
const fileLife = time.Minute

// Credential proves who the user is. Equal values prove the same.
type Credential struct {
	Token string
	// Certificate and Key are in PEM.
	Certificate, Key string
}

// KeyPair is empty if there is no certificate.
func (c Credential) KeyPair() (tls.Certificate, error) {
	if c.Certificate == "" {
		return tls.Certificate{}, nil
	}
	return tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
}

// source gives a credential with its stated expiry, which is zero if it has none.
type source struct {
	name  string
	fetch func(context.Context) (Credential, time.Time, error)
}

// takeSource removes the credentials from the config. client-go would run a plugin only once its credential has
// expired, while renewals wait, and would not read a file again after a 401.
func takeSource(config *rest.Config) source {
	given := *config
	config.BearerToken, config.BearerTokenFile, config.ExecProvider = "", "", nil
	config.CertFile, config.CertData, config.KeyFile, config.KeyData = "", nil, "", nil
	// As in kubectl, what the kubeconfig itself holds outranks a plugin.
	stored := cmp.Or(given.BearerToken, given.BearerTokenFile, given.Username, given.CertFile, string(given.CertData))
	if given.ExecProvider != nil && stored == "" {
		run := func(ctx context.Context) (Credential, time.Time, error) { return runPlugin(ctx, &given) }
		return source{"the login plugin " + given.ExecProvider.Command, run}
	}
	read := func(context.Context) (Credential, time.Time, error) { return readStored(&given) }
	if given.AuthProvider != nil {
		return source{"the auth-provider " + given.AuthProvider.Name, read}
	}
	return source{"the disk", read}
}

func readStored(config *rest.Config) (stored Credential, expires time.Time, err error) {
	read := func(data []byte, file string) string {
		if len(data) == 0 && file != "" && err == nil {
			data, err = os.ReadFile(file)
			expires = time.Now().Add(fileLife)
		}
		return string(data)
	}
	stored.Token = strings.TrimSpace(read(nil, config.BearerTokenFile))
	if stored.Token == "" && config.BearerToken != "" {
		stored.Token, err = strings.TrimSpace(config.BearerToken), nil
	}
	if config.BearerTokenFile != "" {
		if stored.Token == "" && err == nil {
			err = fmt.Errorf("the token file %s is empty", config.BearerTokenFile)
		}
		// From now on, what the file last held is the newer of the two.
		config.BearerToken = stored.Token
	}
	if stored.Certificate = read(config.CertData, config.CertFile); stored.Certificate != "" {
		stored.Key = read(config.KeyData, config.KeyFile)
	}
	return stored, expires, err
}
