#!/usr/bin/env bash
# Builds the image, installs the chart on a cluster with real nodes, and runs tests/e2e there.
#   e2e.sh [TEST_FILTER]
# By default the cluster is a throwaway node of hack/node.sh, which needs root on Linux and takes NODE_IP_FAMILIES.
# E2E_KUBECONFIG names another cluster. It must not have dlock, which the suite installs and removes.
# E2E_LOAD is a command that puts an image archive on its nodes, such as "kind load image-archive".
# Without that, IMAGE is pushed. IMAGE, BINARY and PROFILE are as for hack/image.sh.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

export IMAGE=${IMAGE:-localhost/dlock:$(package_version)}
NAMESPACE=dlock-e2e
installed=

on_cluster() { # CMD...
  if [[ -n ${E2E_KUBECONFIG:-} ]]; then KUBECONFIG=$E2E_KUBECONFIG "$@"; else hack/node.sh exec "$@"; fi
}

show_state() {
  on_cluster kubectl get pods,distributedlocks,lockclaims --all-namespaces
  on_cluster kubectl logs -n $NAMESPACE -l app.kubernetes.io/name=dlock --prefix --tail 40
}

# In this order, so that the operator is still there to let the locks go.
remove_from_cluster() {
  on_cluster kubectl delete namespace -l dlock.dev/e2e --timeout 3m
  on_cluster kubectl delete -f crds --ignore-not-found --timeout 1m
  on_cluster helm uninstall dlock -n $NAMESPACE --ignore-not-found
  on_cluster kubectl delete namespace $NAMESPACE
}

clean_up() {
  if [[ -z ${E2E_KUBECONFIG:-} ]]; then
    hack/node.sh down
  elif [[ -n $installed ]]; then
    remove_from_cluster || true
  fi
}

check_cluster() {
  local crds
  crds=$(on_cluster kubectl get -f crds --ignore-not-found -o name)
  [[ -z $crds ]] || die "this cluster has dlock already, and the suite would remove it; name another"
}

deliver_image() {
  if [[ -n ${E2E_KUBECONFIG:-} && -z ${E2E_LOAD:-} ]]; then
    hack/image.sh push
  else
    hack/image.sh save "$SCRATCH/image.tar"
    ${E2E_LOAD:-hack/node.sh load} "$SCRATCH/image.tar"
  fi
}

create_namespace() {
  on_cluster kubectl create namespace $NAMESPACE
  installed=yes
  on_cluster kubectl label namespace $NAMESPACE pod-security.kubernetes.io/enforce=restricted
}

install_chart() {
  on_cluster helm install dlock charts/dlock -n $NAMESPACE --wait --timeout 3m --set http.enabled=true \
    --set-string "image.repository=${IMAGE%:*},image.tag=${IMAGE##*:}" >/dev/null
}

# The tests mostly wait, and take turns by themselves where they must.
run_suite() {
  on_cluster env E2E_NAMESPACE=$NAMESPACE DLOCK_TEST_KUBECONFIG="${E2E_KUBECONFIG:-$NODE_STATE/kubeconfig}" \
    cargo test --locked --offline --workspace --test e2e -- --test-threads 32 --show-output "$@"
}

[[ -n ${E2E_KUBECONFIG:-} || ($(uname) == Linux && $EUID == 0) ]] ||
  die "a throwaway node needs root on Linux; or name a cluster in E2E_KUBECONFIG"
[[ $IMAGE =~ :[^/]+$ ]] || die "IMAGE needs a tag, as in $IMAGE:test"
scratch_with_cleanup clean_up
keep_caches_in "$SCRATCH"
export NODE_STATE=$SCRATCH/node
hack/tools.sh cluster
[[ -z ${E2E_KUBECONFIG:-} ]] || check_cluster
hack/image.sh build
cargo test --locked --workspace --test e2e --no-run
[[ -n ${E2E_KUBECONFIG:-} ]] || hack/node.sh up
deliver_image
create_namespace
if ! { install_chart && run_suite "$@"; }; then
  show_state || true
  exit 1
fi
