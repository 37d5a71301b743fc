# Each case runs in a new directory, which is also $HOME. Bash expands the variables of like_kubectl.rs.
#   cluster, context   changes to those of the file `config`, which $KUBECONFIG names
#   user               its user, by default alice
#   shell              what runs before the program, with the functions of pki.sh; `config` prints that file
#   terminal           stdin is one; otherwise it holds text
#   pod                it runs in a Pod of this namespace, whose ServiceAccount is bob
#   proxy-login        what the proxy at $PROXY asks for
#   gives              USER, or USER/NAMESPACE if that is not shop
#   fails              kubectl fails, and dlock says this
#   proxied, plugin-runs
#   kubectl-fails      dlock takes more than kubectl does
#   kubectl-gives      kubectl picks something else
# hunter2 stands for a secret, which dlock must never print. 0.0.0.0 is this machine, but does not count as loopback.
shared:
  plugin: &plugin
    apiVersion: client.authentication.k8s.io/v1beta1
    command: $PLUGIN
    env: [{name: TOKEN, value: $BOB}]
  oidc: &oidc
    idp-issuer-url: $ISSUER
    idp-certificate-authority: $PKI/root.crt
    client-id: by-header
    client-secret: "s:cret"
    id-token: $EXPIRED
    refresh-token: $REFRESH
  named: &named {server: "https://api.test:$PORT", certificate-authority: $PKI/root.crt}
  numbered: &numbered {server: "https://0.0.0.0:$PORT", tls-server-name: kubernetes}

cases:
  # Files
  - {name: a token, gives: alice}
  - {name: the usual file, shell: "mkdir .kube; mv config .kube; unset KUBECONFIG", gives: alice}
  - {name: an empty KUBECONFIG, shell: "mkdir .kube; mv config .kube; KUBECONFIG=", gives: alice}
  - {name: missing and repeated files, shell: "KUBECONFIG=missing::config:config:", gives: alice}
  - {name: an empty first file, shell: "touch empty; KUBECONFIG=empty:/dev/null:config", gives: alice}
  - name: a first file as `kubectl config` leaves it
    shell: |
      printf '%s\n' 'apiVersion: v1' 'clusters: null' 'contexts: null' 'current-context: ""' 'preferences: {}' 'users:' >a
      KUBECONFIG=a:config
    gives: alice
  - name: the first file wins, with whole entries
    shell: |
      echo "{users: [{name: u, user: {token: $BOB}}], contexts: [{name: x, context: {cluster: c, user: u}}]}" >a
      KUBECONFIG=a:config
    gives: bob/default
  - name: a context from one file, chosen by another
    shell: |
      echo 'current-context: other' >a
      echo 'contexts: [{name: other, context: {cluster: c, user: u, namespace: ops}}]' >b
      KUBECONFIG=a:config:b
    gives: alice/ops
  - name: paths start at the file that has them
    cluster: {certificate-authority: ca}
    shell: |
      mkdir a b; mv config a; cp $CA a/ca; echo $BOB >b/token
      echo 'users: [{name: u, user: {tokenFile: token}}]' >b/config
      KUBECONFIG=b/config:a/config
    gives: bob
  - name: unused entries that are broken
    shell: |
      cat >a <<END
      clusters: [{name: a, cluster: {certificate-authority: missing, extensions: [{name: bare}]}}, {name: b, cluster: null}]
      users: [{name: a, user: {exec: {interactiveMode: Sometimes}}}, {name: b, user: {auth-provider: {config: null}}}, {}]
      contexts: [{name: a, context: {namespace: only}}, {name: b}]
      END
      KUBECONFIG=a:config
    gives: alice
  - {name: an empty namespace, context: {namespace: ""}, gives: alice/default}
  - name: empty and null fields
    cluster: {certificate-authority-data: "", proxy-url: "", tls-server-name: "", insecure-skip-tls-verify: null}
    user: {token: $ALICE, tokenFile: "", username: "", client-certificate: "", client-key-data: null, as: "", exec: null}
    gives: alice
  - {name: unknown fields, cluster: {colour: 1}, user: {token: $ALICE, extensions: [{name: a, extension: 1}]}, gives: alice}
  - name: YAML with anchors, a repeated key and an old boolean
    shell: |
      cat >config <<END
      ---
      base: &base {server: "https://127.0.0.1:$PORT"}
      current-context: old
      clusters: [{name: c, cluster: {<<: *base, insecure-skip-tls-verify: yes}}]
      users: [{name: u, user: {token: $ALICE}}]
      contexts: [{name: x, context: {cluster: c, user: u}}]
      current-context: x
      END
    gives: alice/default
  - name: text that looks like a number
    shell: |
      echo 'users: [{name: other, user: {username: a, password: 12e4567}}]' >a
      KUBECONFIG=a:config
    gives: alice
  - {name: a namespace of digits, context: {namespace: 2024}, kubectl-fails: true, gives: alice/2024}
  - name: five thousand clusters
    shell: |
      jq -n '[range(5000) | tostring] | {contexts: map({name: ., context: {cluster: ., user: ., namespace: .}}),
        clusters: map({name: ., cluster: {server: .}}), users: map({name: ., user: {exec: {args: [range(20) | "a"]}}})}' >a
      KUBECONFIG=a:config
    gives: alice
  - {name: a byte order mark and CRLF, shell: '{ printf "\xef\xbb\xbf"; config | sed "s/$/\r/"; } >config', gives: alice}
  - {name: UTF-16, shell: config | iconv -f UTF-8 -t UTF-16 >config, gives: alice}
  - {name: JSON with tabs, shell: config | jq --tab . >config, gives: alice}
  - {name: a server with a slash at its end, cluster: {server: "https://127.0.0.1:$PORT/"}, gives: alice}
  - {name: a file that is not YAML, shell: "echo 'users: [{token: hunter2' >config", fails: not valid YAML at line}
  - {name: a broken second file, shell: "echo hunter2 >a; KUBECONFIG=config:a", fails: is a YAML mapping}
  - {name: a field of the wrong type, user: {token: [hunter2]}, fails: "`token` is missing, or has a wrong type"}
  - {name: an unknown context, shell: "echo 'current-context: gone' >a; KUBECONFIG=a:config", fails: has no context "gone"}
  - name: a broken file in a Pod
    shell: "echo '{' >config; export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=$PORT"
    fails: cannot read config
  - {name: a server that is no URL, cluster: {server: "https://a b"}, fails: is not a URL}
  - {name: a server with no scheme, cluster: {server: "127.0.0.1:$PLAIN_PORT"}, user: {exec: *plugin}, gives: plain}
  - {name: no token in the clear, cluster: {server: "http://0.0.0.0:$PLAIN_PORT"}, gives: plain}
  - {name: a server with no scheme that wants TLS, cluster: {server: "127.0.0.1:$PORT"}, fails: "with https://"}

  # Namespaces
  - {name: no namespace, context: {namespace: null}, gives: alice/default}
  - {name: DLOCK_NAMESPACE, shell: export DLOCK_NAMESPACE=ops, kubectl-gives: alice, gives: alice/ops}
  - {name: an empty DLOCK_NAMESPACE, shell: export DLOCK_NAMESPACE=, gives: alice}
  - {name: a bad DLOCK_NAMESPACE, shell: export DLOCK_NAMESPACE=a/b, kubectl-gives: alice, fails: DLOCK_NAMESPACE}
  - {name: KUBERNETES_NAMESPACE, shell: export KUBERNETES_NAMESPACE=ops, gives: alice}
  - {name: KUBERNETES_NAMESPACE that agrees, shell: export KUBERNETES_NAMESPACE=shop, gives: alice}
  - {name: a Pod, pod: ops, shell: unset KUBECONFIG, gives: bob/ops}
  - {name: a Pod with POD_NAMESPACE, pod: ops, shell: unset KUBECONFIG; export POD_NAMESPACE=web, kubectl-gives: bob/web, gives: bob/ops}
  - {name: a Pod with a context's namespace, pod: ops, gives: alice}
  - {name: a Pod with a context that has no namespace, pod: ops, context: {namespace: null}, kubectl-gives: alice/ops, gives: alice/default}
  - name: a Pod where DLOCK_NAMESPACE settles it
    pod: ops
    context: {namespace: null}
    shell: export DLOCK_NAMESPACE=web POD_NAMESPACE=ops KUBERNETES_NAMESPACE=shop
    kubectl-gives: alice/ops
    gives: alice/web
  - {name: a Pod with the usual file, pod: ops, shell: "mkdir .kube; mv config .kube; unset KUBECONFIG", gives: alice}
  - {name: a Pod whose kubeconfig is missing, pod: ops, shell: KUBECONFIG=missing, kubectl-gives: bob/ops, fails: cannot read missing}

  # Tokens
  - {name: a token file that ends in a newline, user: {tokenFile: token}, shell: echo $BOB >token, gives: bob}
  - {name: a token file outranks a token, user: {token: $ALICE, tokenFile: token}, shell: echo $BOB >token, gives: bob}
  - {name: a token stands in for a missing file, user: {token: $ALICE, tokenFile: missing}, gives: alice}
  - {name: a missing token file, user: {tokenFile: missing}, fails: cannot read the token file}
  - {name: a wrong token, user: {token: hunter2}, fails: does not accept the credentials}
  - name: impersonation
    user: {token: "$(sed 's/,.*//' ${CA%/pki/*}/tokens.csv)", as: dave, as-uid: "1", as-groups: [a], as-user-extra: {a/b: [c]}}
    gives: dave

  # Client certificates
  - {name: RSA, shell: client rsa rsa2048, user: {client-certificate: $PKI/rsa.crt, client-key: $PKI/rsa.key}, gives: rsa}
  - {name: P-384, shell: client p384 P-384, user: {client-certificate: $PKI/p384.crt, client-key: $PKI/p384.key}, gives: p384}
  - {name: P-521, shell: client p521 P-521, user: {client-certificate: $PKI/p521.crt, client-key: $PKI/p521.key}, gives: p521}
  - {name: Ed25519, shell: client ed ed25519, user: {client-certificate: $PKI/ed.crt, client-key: $PKI/ed.key}, gives: ed}
  - {name: X.509 v1, shell: v1_client v1, user: {client-certificate: $PKI/v1.crt, client-key: $PKI/v1.key}, gives: v1}
  - name: a PKCS 1 key, as data
    shell: |
      client pkcs1 rsa3072; openssl rsa -traditional -in $PKI/pkcs1.key -out key 2>/dev/null
      echo "users: [{name: u, user: {client-certificate-data: $(b64 $PKI/pkcs1.crt), client-key-data: $(b64 key)}}]" >a
      KUBECONFIG=a:config
    gives: pkcs1
  - name: a SEC 1 key with its parameters, in one file with the certificate
    shell: |
      client sec1 P-256
      { openssl ecparam -name prime256v1; openssl ec -in $PKI/sec1.key 2>/dev/null; openssl x509 -text -in $PKI/sec1.crt; } >both
    user: {client-certificate: both, client-key: both}
    gives: sec1
  - name: a SEC 1 key on P-521 with the label of another kind
    shell: client label P-521; openssl ec -in $PKI/label.key 2>/dev/null | sed 's/EC PRIVATE/PRIVATE/' >key
    user: {client-certificate: $PKI/label.crt, client-key: key}
    gives: label
  - name: a chain
    shell: |
      if [[ ! -e $PKI/chained.crt ]]; then
        key middle P-256; sign middle $CLIENTS 20990101000000Z basicConstraints=critical,CA:TRUE
        CLIENTS=$PKI/middle client chained P-256
      fi
      cat $PKI/chained.crt $PKI/middle.crt >chain
    user: {client-certificate: chain, client-key: $PKI/chained.key}
    gives: chained
  - {name: a key with no certificate, user: {token: $ALICE, client-key: $PKI/root.key}, gives: alice}
  - {name: a certificate with no key, user: {client-certificate: $PKI/local.crt}, fails: the client key is missing}
  - {name: another's key, user: {client-certificate: $PKI/local.crt, client-key: $PKI/root.key}, fails: does not belong}

  # Server certificates
  - name: an authority as wrapped base64
    cluster: {certificate-authority: null}
    shell: |
      config | DATA=$(openssl base64 <$CA) jq '.clusters[0].cluster["certificate-authority-data"] = env.DATA' >config
    gives: alice
  - name: a bundle with a key and a damaged certificate
    shell: "{ cat $PKI/root.key; sed '3,4d' $PKI/root.crt; cat $CA; } >ca"
    cluster: {certificate-authority: ca}
    gives: alice
  - {name: a server on P-521, cluster: {tls-server-name: p521.test, certificate-authority: $PKI/root521.crt}, gives: alice}
  - {name: a server on Ed25519, cluster: {tls-server-name: ed25519.test, certificate-authority: $PKI/root.crt}, gives: alice}
  - {name: a pinned server, cluster: {tls-server-name: api.test, certificate-authority: $PKI/api.test.crt}, gives: alice}
  - {name: a pinned CA as server, cluster: {tls-server-name: self.test, certificate-authority: $PKI/self.test.crt}, gives: alice}
  - name: a pinned server that has expired
    cluster: {tls-server-name: expired.test, certificate-authority: $PKI/expired.test.crt}
    fails: expired
  - name: a pinned server with another name
    shell: openssl x509 -in $CA -out ca
    cluster: {tls-server-name: other.test, certificate-authority: ca}
    fails: not valid for name
  - {name: another authority, cluster: {certificate-authority: $PKI/root.crt}, fails: invalid peer certificate}
  - {name: another pinned server, cluster: {tls-server-name: self.test, certificate-authority: $PKI/api.test.crt}, fails: invalid peer certificate}
  - {name: no check, cluster: {certificate-authority: null, insecure-skip-tls-verify: true}, gives: alice}
  - {name: no check beside an authority, cluster: {insecure-skip-tls-verify: true}, fails: remove one of them}
  - {name: the system's roots, cluster: {certificate-authority: null}, shell: export SSL_CERT_FILE=$CA, gives: alice}
  - {name: a missing authority, cluster: {certificate-authority: missing}, fails: cannot read the certificate-authority}

  # Plugins
  - {name: a plugin with piped input, user: {exec: *plugin}, plugin-runs: 1, gives: bob}
  - {name: a plugin at a terminal, user: {exec: *plugin}, terminal: true, plugin-runs: 1, gives: bob}
  - {name: Never, user: {exec: {<<: *plugin, interactiveMode: Never}}, terminal: true, plugin-runs: 1, gives: bob}
  - {name: Always, user: {exec: {<<: *plugin, interactiveMode: Always}}, terminal: true, plugin-runs: 1, gives: bob}
  - {name: Always with no terminal, user: {exec: {<<: *plugin, interactiveMode: Always}}, fails: is not a terminal}
  - name: arguments, variables and the cluster
    cluster:
      tls-server-name: kubernetes
      extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a, empty: ""}}]
    user:
      exec:
        apiVersion: client.authentication.k8s.io/v1
        interactiveMode: IfAvailable
        command: $PLUGIN
        args: [a b, "", "*"]
        env: [{name: TOKEN, value: $BOB}, {name: EXTRA, value: ""}]
        provideClusterInfo: true
    plugin-runs: 1
    gives: bob
  - name: a plugin as `kubectl config` writes it
    user: {exec: {<<: *plugin, args: null, installHint: "", interactiveMode: "", provideClusterInfo: null}}
    plugin-runs: 1
    gives: bob
  - name: a plugin beside its kubeconfig
    user: {exec: {<<: *plugin, command: ./login}}
    shell: mkdir a; mv config a; ln -s $PLUGIN a/login; KUBECONFIG=a/config
    plugin-runs: 1
    gives: bob
  - {name: a plugin on the PATH, user: {exec: {<<: *plugin, command: plugin.sh}}, shell: "PATH+=:${PLUGIN%/*}", plugin-runs: 1, gives: bob}
  - name: a token in its last minute
    user: {exec: *plugin}
    shell: "jq -n '{token: env.BOB, expirationTimestamp: (now + 58 | todate)}' >status"
    plugin-runs: 1
    gives: bob
  - name: a token for ever
    user: {exec: *plugin}
    shell: "jq -n '{token: env.BOB, expirationTimestamp: \"9999-12-31T23:59:59Z\"}' >status"
    plugin-runs: 1
    gives: bob
  - name: a plugin's certificate
    user: {exec: *plugin}
    shell: |
      v1_client issued
      jq -n --rawfile a $PKI/issued.crt --rawfile b $PKI/issued.key \
        '{clientCertificateData: $a, clientKeyData: $b, token: "", expirationTimestamp: null}' >status
    plugin-runs: 1
    gives: issued
  - {name: a token outranks a plugin, user: {token: $ALICE, exec: *plugin}, gives: alice}
  - name: a certificate outranks a plugin
    shell: client stored P-256
    user: {client-certificate: $PKI/stored.crt, client-key: $PKI/stored.key, exec: *plugin}
    gives: stored
  - {name: a missing plugin, user: {exec: {<<: *plugin, command: none-such, installHint: Ask ops}}, fails: was not found. Ask ops}
  - {name: a failing plugin, user: {exec: {<<: *plugin, args: [hunter2]}}, shell: echo exit 3 >before, fails: "exit status: 3"}
  - {name: a plugin that prints text, user: {exec: *plugin}, shell: echo 'echo hunter2; exit' >before, fails: no ExecCredential}
  - {name: a plugin that gives nothing, user: {exec: *plugin}, shell: "echo {} >status", fails: neither a token nor}

  # OIDC
  - {name: a live id-token, user: {auth-provider: {name: oidc, config: {<<: *oidc, id-token: $BOB}}}, gives: bob}
  - {name: an expired id-token, user: {auth-provider: {name: oidc, config: *oidc}}, gives: carol}
  - {name: no id-token, user: {auth-provider: {name: oidc, config: {<<: *oidc, id-token: "", client-id: by-form}}}, gives: carol}
  - name: a public client, and an issuer that has moved
    user: {auth-provider: {name: oidc, config: {<<: *oidc, client-id: public, client-secret: "", idp-issuer-url: $ISSUER/moved/}}}
    gives: carol
  - name: an issuer behind a proxy
    user:
      auth-provider:
        name: oidc
        config:
          <<: *oidc
          idp-issuer-url: "https://0.0.0.0:${ISSUER##*:}"
          idp-certificate-authority: ""
          idp-certificate-authority-data: $(b64 $PKI/root.crt)
    shell: export HTTPS_PROXY=$PROXY
    proxied: true
    gives: carol
  - name: an issuer behind a proxy that is down
    user: {auth-provider: {name: oidc, config: {<<: *oidc, idp-issuer-url: "https://0.0.0.0:${ISSUER##*:}"}}}
    shell: export HTTPS_PROXY=$CLOSED
    fails: that HTTPS_PROXY names
  - {name: a spent refresh token, user: {auth-provider: {name: oidc, config: {<<: *oidc, refresh-token: hunter2}}}, fails: invalid_grant}
  - {name: no refresh token, user: {auth-provider: {name: oidc, config: {<<: *oidc, refresh-token: ""}}}, fails: has no refresh-token}
  - {name: an id-token alone, user: {auth-provider: {name: oidc, config: {id-token: $BOB}}}, kubectl-fails: true, gives: bob}

  # Proxies
  - {name: HTTPS_PROXY, cluster: *named, shell: "export HTTPS_PROXY=http://$PROXY/", proxied: true, gives: alice}
  - {name: in lower case with no scheme, cluster: *named, shell: export HTTPS_PROXY= https_proxy=$PROXY, proxied: true, gives: alice}
  - {name: a cluster on loopback, shell: export HTTPS_PROXY=$PROXY, gives: alice}
  - {name: a cluster on localhost, cluster: {server: "https://localhost:$PORT", tls-server-name: kubernetes}, shell: export HTTPS_PROXY=$PROXY, gives: alice}
  - {name: the other variables, cluster: *numbered, shell: export HTTP_PROXY=$PROXY ALL_PROXY=$PROXY, gives: alice}
  - {name: a trailing comma, cluster: *named, shell: "export HTTPS_PROXY=$PROXY NO_PROXY=a.test,", proxied: true, gives: alice}
  - {name: NO_PROXY for all, cluster: *numbered, shell: "export HTTPS_PROXY=$PROXY no_proxy='a, *'", gives: alice}
  - {name: NO_PROXY for a network, cluster: *numbered, shell: "export HTTPS_PROXY=$PROXY NO_PROXY=,a/b,0.0.0.0/8", gives: alice}
  - {name: NO_PROXY for the port, cluster: *numbered, shell: "export HTTPS_PROXY=$PROXY NO_PROXY=0.0.0.0:$PORT", gives: alice}
  - name: NO_PROXY for other ports and names
    cluster: *named
    shell: export HTTPS_PROXY=$PROXY NO_PROXY='api.test:1,.api.test,*.api.test,pi.test'
    proxied: true
    gives: alice
  - name: proxy-url outranks the variables
    cluster: {proxy-url: "http://$PROXY"}
    shell: export HTTPS_PROXY=$CLOSED NO_PROXY='*'
    proxied: true
    gives: alice
  - {name: a password, cluster: *named, shell: "export HTTPS_PROXY=me:p@ss%3A@$PROXY", proxy-login: "me:p@ss:", proxied: true, gives: alice}
  - {name: SOCKS, cluster: *named, shell: "export HTTPS_PROXY=socks5://$PROXY", proxied: true, gives: alice}
  - {name: SOCKS with a password, cluster: {proxy-url: "socks5://me:pass@$PROXY"}, proxy-login: "me:pass", proxied: true, gives: alice}
  - {name: a proxy with TLS, cluster: {<<: *named, proxy-url: "https://$PROXY"}, proxied: true, gives: alice}
  - name: plain HTTP through a proxy
    cluster: {server: "http://0.0.0.0:$PLAIN_PORT"}
    user: {}
    shell: export HTTP_PROXY=me:pass@$PROXY
    proxy-login: "me:pass"
    proxied: true
    gives: plain
  - {name: a wrong password, cluster: {proxy-url: "http://me:hunter2@$PROXY"}, proxy-login: "me:pass", fails: proxy authorization required}
  - {name: a proxy that is down, cluster: *named, shell: "export HTTPS_PROXY=me:hunter2@$CLOSED", fails: that HTTPS_PROXY names (Connection refused}
  - {name: a SOCKS proxy that is down, cluster: {proxy-url: "socks5://$CLOSED"}, fails: that proxy-url names (Connection refused}
  - {name: a slash in a password, cluster: {proxy-url: "http://me:hunter2/x@$PROXY"}, proxy-login: "me:pass", fails: authorization required}
  - {name: a mistyped port, cluster: {proxy-url: "http://127.0.0.1:31x8"}, fails: proxy-url is not an http}
  - {name: an unknown kind of proxy, cluster: {proxy-url: "ftp://me:hunter2@$PROXY"}, fails: proxy-url is not an http}
