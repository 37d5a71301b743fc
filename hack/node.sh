#!/usr/bin/env bash
# A real single-node Kubernetes for tests, with no Docker engine and no image pulls. Run as root, on Linux.
#   node.sh up               start the node; the system's busybox is there as the examples' shell image
#   node.sh exec CMD...      run CMD (kubectl, helm, ...) in the node's network, with KUBECONFIG set
#   node.sh load IMAGE.tar   import a named OCI or docker archive
#   node.sh down             end the node and whatever `exec` still runs, and delete the state
# NODE_STATE is the directory for state and logs, by default $TMPDIR/dlock-node; one node per directory.
# NODE_IP_FAMILIES is 4, 6, "4 6" or by default "6 4". The first is the one that probes and the API server use.
# The node has its own network, with no way in or out but `exec`, and no cluster DNS or storage class.
# If one daemon exits, the node stops. It is not a security boundary.
# Tested with containerd 1.6 on hybrid cgroups (v1), not on pure cgroup v2.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
[[ $(uname) == Linux && $EUID == 0 ]] || die "needs root on Linux"

SELF=$ROOT/hack/node.sh
STATE=$(realpath -m "${NODE_STATE:-${TMPDIR:-/tmp}/dlock-node}")
PATH=$PATH:/usr/sbin:/sbin
PKI=$STATE/pki
export KUBECONFIG=$STATE/kubeconfig
SHELL_IMAGE=busybox:1.37
keep_caches_in "$STATE"

source "$ROOT/hack/node/network.sh"
source "$ROOT/hack/node/files.sh"
source "$ROOT/hack/node/cgroups.sh"
source "$ROOT/hack/node/init.sh"

preflight() {
  local dir
  "$ROOT/hack/tools.sh" node
  for dir in "$STATE" "$ROOT"; do
    case $dir/ in /run/* | /var/lib/* | /var/log/*) die "the node mounts over $dir; use another place" ;; esac
  done
  [[ ! -f $STATE/cgroups ]] || die "$STATE already holds a node; run down first"
  [[ ! -e $STATE || (-O $STATE && -z $(ls -A "$STATE")) ]] || die "$STATE is not an empty directory of ours"
}

# Two steps, so that the node sees its subtree as the cgroup root while its daemons run in a leaf.
launch() {
  join_cgroups
  exec env -i -C / PATH="$PATH" NODE_STATE="$STATE" KUBERNETES_VERSION="$KUBERNETES_VERSION" \
    NODE_IP_FAMILIES="${FAMILIES[*]}" DLOCK_TOOLS="${DLOCK_TOOLS:-}" setsid unshare --cgroup bash "$SELF" _isolate
}

isolate() {
  join_cgroups daemons
  exec unshare --net --mount --uts --ipc --pid --mount-proc --kill-child bash "$SELF" _init
}

running() { [[ -f $STATE/pid ]] && grep -qsxF -f "$STATE/pid" "$(head -1 "$STATE/cgroups")/daemons/cgroup.procs"; }
exited() { [[ ! -f $STATE/pid || ! -d /proc/$(<"$STATE/pid") ]]; }
settled() { [[ -f $STATE/ready ]] || exited; }
require_up() { running || die "no node is running in $STATE"; }

abort_up() {
  trap '' HUP INT TERM PIPE
  tail -n 8 "$STATE"/log/*.log >&2 || true
  down
  die "up failed"
}

up() {
  preflight
  umask 022
  mkdir -p "$STATE"/{pki,cni,lib,log} && chmod 700 "$STATE" && touch "$STATE/cgroups"
  trap abort_up EXIT
  trap 'exit 1' HUP INT TERM
  write_pki 2>"$STATE/log/openssl.log"
  write_kubeconfig
  write_runtime_config
  write_kubelet_config
  write_rootfs
  create_cgroups
  launch </dev/null &>"$STATE/log/node.log" &
  echo $! >"$STATE/pid"
  retry 300 settled && [[ -f $STATE/ready ]] || exit 1
  trap - EXIT
  echo "node is up after $SECONDS s; logs are in $STATE/log"
}

down() {
  [[ -f $STATE/cgroups && -d $STATE/pki && -O $STATE ]] || return 0
  retry 30 remove_cgroups || die "could not empty the cgroups listed in $STATE/cgroups"
  retry 5 exited || true # until it is reaped, the launcher holds the PID namespace
  rm -rf --one-file-system "$STATE"
}

run() {
  require_up
  join_cgroups daemons
  exec nsenter --target "$(<"$STATE/pid")" --net -- "$@"
}

load() {
  require_up
  [[ -f $1 ]] || die "no such file: $1"
  nsenter --target "$(<"$STATE/pid")" --net --mount ctr -n k8s.io images import - <"$1"
}

case ${1:-}:$# in
  up:1) up ;;
  down:1) down ;;
  load:2) load "$2" ;;
  exec:*) (($# > 1)) || usage; run "${@:2}" ;;
  _isolate:1) isolate ;;
  _init:1) (($$ == 1)) || usage; init ;;
  *) usage ;;
esac
