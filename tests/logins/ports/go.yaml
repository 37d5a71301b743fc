# Where the Go client differs on the cases of ../cases.yaml, each with words of its error.
#   lacks   it refuses a login that works for the Rust client
#   says    it has other words for a login that must fail
lacks: {}
says: {}
