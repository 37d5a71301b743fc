#!/usr/bin/env bash
# Runs a command with the tools on PATH and DLOCK_TEST_KUBECONFIG naming a control plane that has crds/.
#   with-cluster.sh cargo test --workspace cli::
# The control plane lasts as long as the command. To reuse one instead:
#   hack/cluster.sh up .cluster && hack/cluster.sh crds .cluster
#   export DLOCK_TEST_KUBECONFIG=$PWD/.cluster/kubeconfig
set -euo pipefail
source "$(dirname "$0")/lib.sh"

(($# > 0)) || usage
end_cluster() { "$ROOT/hack/cluster.sh" down "$SCRATCH/cluster"; }
scratch_with_cleanup end_cluster
keep_caches_in "$SCRATCH"
if [[ -z ${DLOCK_TEST_KUBECONFIG:-} ]]; then
  CLUSTER_OWNER=$$ "$ROOT/hack/cluster.sh" up "$SCRATCH/cluster"
  "$ROOT/hack/cluster.sh" crds "$SCRATCH/cluster"
  export DLOCK_TEST_KUBECONFIG=$SCRATCH/cluster/kubeconfig
fi
KUBECONFIG=$DLOCK_TEST_KUBECONFIG "$@"
