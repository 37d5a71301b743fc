#!/usr/bin/env bash
# Builds, checks and packs the clients in clients/.
#   clients.sh STEP [python|java|go]...
# Steps:
#   lint      runs the formatter, the linter and the type checker
#   build     puts the conformance suite's driver into target/clients
#   test      runs the client's own tests against a real control plane and an operator
#   habitats  does the same for its slow tests: under other servers, threads and frameworks
#   package   puts the client's packages into dist, or into DIST
#   try       installs the client outside the checkout, from its package and from git, and runs its README's example;
#             then has its driver log in as in a Pod
# `test`, `habitats` and `try` need the built dlock. `try` needs `build` too, and takes from git what is committed.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

step=${1:-}
[[ $step =~ ^(lint|build|test|habitats|package|try)$ ]] || usage
shift
(($# > 0)) || set -- python java go
for language; do [[ -f hack/clients/$language.sh ]] || usage; done

if [[ $step =~ ^(test|habitats|try)$ && -z ${DLOCK_TEST_KUBECONFIG:-} ]]; then
  exec hack/with-cluster.sh hack/clients.sh "$step" "$@"
fi

operator=
stop_operator() { [[ -z $operator ]] || kill "$operator"; }
scratch_with_cleanup stop_operator
keep_caches_in "$SCRATCH"

# Leaves KUBECONFIG aimed at a new namespace that has an operator of its own, and dlock on PATH.
start_operator() {
  local namespace=clients-$$-$RANDOM dlock
  dlock=$(built_binary dev)
  [[ -x $dlock ]] || die "needs the built dlock: run \`cargo test --workspace --no-run\`"
  export KUBECONFIG=$SCRATCH/kubeconfig PATH=${dlock%/*}:$PATH
  kubectl --kubeconfig "$DLOCK_TEST_KUBECONFIG" config view --raw --flatten >"$KUBECONFIG"
  kubectl create namespace "$namespace" >/dev/null
  kubectl config set-context --current --namespace "$namespace" >/dev/null
  dlock operator --watch-namespace "$namespace" --leader-election=false --metrics-addr 127.0.0.1:0 \
    2>"$SCRATCH/operator.log" >&2 &
  operator=$!
  retry 90 dlock run ready -- true || die "the operator did not start: $(cat "$SCRATCH/operator.log")"
}

[[ ! $step =~ ^(test|habitats|try)$ ]] || start_operator
DRIVERS=${CARGO_TARGET_DIR:-$ROOT/target}/clients
DIST=${DIST:-$ROOT/dist}
mkdir -p "$DRIVERS"
for language; do
  (
    hack/tools.sh "$language"
    WORK=$SCRATCH/$language
    mkdir "$WORK"
    cd "clients/$language"
    # shellcheck source=/dev/null # each is checked by itself
    source "$ROOT/hack/clients/$language.sh"
    "step_$step"
  )
  [[ $step != try ]] || hack/clients/in-a-pod.sh "$DRIVERS/$language"
done
