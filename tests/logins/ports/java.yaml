# Where the Java client differs on the cases of ../cases.yaml, each with words of its error.
#   lacks   it refuses a login that works for the Rust client
#   says    it has other words for a login that must fail
lacks:
  # dlock 0.1 took its namespace from this variable, so ignoring it would give two holders during a rollout.
  KUBERNETES_NAMESPACE: set DLOCK_NAMESPACE
says:
  a pinned server with another name: No subject alternative DNS name matching other.test
