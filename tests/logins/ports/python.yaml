# Where the Python client differs on the cases of ../cases.yaml, each with words of its error.
#   lacks   it refuses a login that works for the Rust client
#   says    it has other words for a login that must fail
lacks:
  a context from one file, chosen by another: "the namespaces ops and shop, and dlock 0.1 took the last: set DLOCK_NAMESPACE"
  a SEC 1 key on P-521 with the label of another kind: mislabelled
says:
  a pinned server with another name: certificate is not valid for 'other.test'
