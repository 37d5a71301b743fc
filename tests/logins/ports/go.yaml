# Where the Go client differs on the cases of ../cases.yaml, each with words of its error.
#   lacks   it refuses a login that works for the Rust client
#   says    it has other words for a login that must fail
lacks:
  # kubectl refuses these two as well.
  a namespace of digits: field Context.contexts.context.namespace
  an id-token alone: Must provide idp-issuer-url
  # client-go picks another namespace here.
  a Pod with POD_NAMESPACE: could be ops or web
  a Pod with a context that has no namespace: could be default or ops
says:
  a file that is not YAML: cannot read config file "config", line 1
  a broken second file: cannot read config file "a"
  a field of the wrong type: field AuthInfo.users.user.token
  an unknown context: "context was not found for specified context: gone"
  a missing token file: "missing: no such file"
  a certificate with no key: client-key must be specified
  another's key: private key does not match public key
  a pinned server with another name: not other.test
  another authority: signed by unknown authority
  another pinned server: signed by unknown authority
  no check beside an authority: with the insecure flag is not allowed
  a missing authority: unable to read certificate-authority
  a failing plugin: failed with exit status 3
  a spent refresh token: failed to refresh token
  no refresh token: cannot refresh without refresh-token
  a wrong password: 407 Proxy Authentication Required
  a proxy that is down: that HTTPS_PROXY names (proxyconnect
  a SOCKS proxy that is down: that proxy-url names (proxyconnect
  a slash in a password: with any password percent-encoded
