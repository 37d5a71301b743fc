#!/usr/bin/env bash
# Installs the tools of one half of the tests, builds, and runs that half.
#   test.sh short    the linters, each language's tests, and every feature on a real API server
#   test.sh long     upgrades, soaks, strain, logins, the clients' habitats and other projects' programs; needs the Git history
# TEST_THREADS tests run at once, by default 6: they mostly wait.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

# Each of these keeps a core busy, so they run after the others.
HEAVY=(strain::budget:: strain::full_lock:: ::twenty_loops ::of_101_tenants)
# The tests of tests/main.rs that make up the long half.
LONG=(upgrade:: soak:: mixed_soak:: strain:: harness:: backends::libraries:: terraform:: conformance::in_
  logins::like_kubectl:: logins::refresh:: logins::rotation:: chart::empty_values:: "${HEAVY[@]}")
# These run again in the long half, on a cluster whose resourceVersions are as high as those of some managed ones.
ALSO_ON_HIGH_VERSIONS=(cli:: http:: ::a_lock_passes_on_by_priority ::a_hold_is_renewed_entered)
THREADS=${TEST_THREADS:-6}
# The API servers, kubectl and the Go compiler would spend much of the tests' time collecting garbage.
export GOGC=300
background='' failed=''

# In a process group of its own, so that all of it can be ended.
start_in_background() { # CMD...
  set -m
  "$@" </dev/null &
  background=$!
  set +m
}

wait_for_background() {
  local status=0
  wait "$background" || status=$?
  background=
  return $status
}

end_background() { [[ -z $background ]] || kill -- "-$background" 2>/dev/null || true; }

# Notes a failure and goes on, so that one run shows them all.
part() { # NAME CMD...
  "${@:2}" || failed+="${failed:+, }$1"
  echo "== $1 ended after $SECONDS s"
}

build() { # TOOL_GROUP...
  start_in_background cargo test --locked --workspace --no-run
  hack/tools.sh cluster backends commands "$@"
  hack/clients.sh build
  wait_for_background
  echo "== the build ended after $SECONDS s"
}

on_servers() { # FILTER...
  hack/with-cluster.sh cargo test --locked --workspace --test main -- --test-threads "$THREADS" "$@" |
    hack/slowest.sh "$THREADS"
}

# A filter that matches nothing would drop its tests in silence.
check_filters() { # FILTER...
  local names filter
  names=$(cargo test --quiet --locked --workspace --test main -- --list)
  for filter; do [[ $names == *"$filter"* ]] || die "no test's name contains $filter"; done
}

# These only compute, so they get the time in which the other tests wait.
with_no_server() {
  nice -n 19 sh -ec 'make lint; cargo test --locked --workspace --lib; cargo test --locked --workspace --doc' \
    &>"$SCRATCH/log"
}

show_background() {
  local status=0
  wait_for_background || status=$?
  cat "$SCRATCH/log"
  return $status
}

short() {
  build helm3 lint python java go
  start_in_background with_no_server
  part "the tests on real servers" on_servers "${LONG[@]/#/--skip=}"
  part "the clients' own tests" hack/clients.sh test
  part "the linters, unit tests and model" show_background
}

long() {
  build libraries terraform helm3
  check_filters "${LONG[@]}" "${ALSO_ON_HIGH_VERSIONS[@]}"
  hack/released.sh >/dev/null
  part "the long tests" on_servers "${LONG[@]}" "${HEAVY[@]/#/--skip=}"
  part "the clients in their habitats" hack/clients.sh habitats
  THREADS=1 part "the heavy tests" on_servers "${HEAVY[@]}"
  DLOCK_TEST_KUBECONFIG='' CLUSTER_REVISION=1750000000000000000 \
    part "the tests with high resourceVersions" on_servers "${ALSO_ON_HIGH_VERSIONS[@]}" "${HEAVY[@]/#/--skip=}"
}

[[ $* =~ ^(short|long)$ ]] || usage
scratch_with_cleanup end_background
"$1"
[[ -z $failed ]] || die "failed: $failed"
