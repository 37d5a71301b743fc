#!/usr/bin/env bash
# A private control plane: real etcd and kube-apiserver on free loopback ports, with RBAC.
#   cluster.sh up DIR                      start one; DIR/kubeconfig is its administrator
#   cluster.sh crds DIR                    apply crds/ and wait until they are served; let all users read the heartbeat
#   cluster.sh down DIR                    end it and delete DIR
#   cluster.sh stop DIR DAEMON             kill it; data and ports are kept
#   cluster.sh start DIR DAEMON            start it and wait until it serves
#   cluster.sh restart DIR DAEMON          both
#   cluster.sh signal DIR DAEMON SIGNAL    STOP and CONT pause and resume it
#   cluster.sh snapshot DIR                take a snapshot of etcd
#   cluster.sh restore DIR                 go back to that snapshot, and to its revision; API servers run on
#   cluster.sh restore DIR bump            the same, as with etcdutl's --bump-revision 1000000000 --mark-compacted
# A DAEMON is etcd, kube-apiserver or kube-apiserver-2, a second one on the same etcd that only `start` starts.
# DIR also holds DAEMON.pid, DAEMON.log and DAEMON.port.
# The API servers trust client certificates that DIR/pki/clients.crt and clients.key sign.
# CLUSTER_FLAGS at `up` gives them more flags, one on each line.
# CLUSTER_REVISION at `up` is where its resourceVersions begin.
# With CLUSTER_OWNER set to a process id, the cluster goes down when that process ends.
# There are no controllers and no nodes: Pods are only records, and nothing collects garbage.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

# Generous, because tests start several clusters at once on small machines.
START_SECONDS=180

port() { cat "$DIR/$1.port"; }
running() { [[ -f $DIR/$1.pid ]] && alive "$(<"$DIR/$1.pid")"; }
stopped() { ! running "$1"; }
admin() { kubectl --kubeconfig "$DIR/kubeconfig" "$@"; }
api_ready() { admin --server "https://127.0.0.1:$(port "$1")" get --raw /readyz --request-timeout=5s &>/dev/null; }
await_ready() { retry $START_SECONDS api_ready "$1" || fail_with_log "$1"; }

# Below the range from which the kernel gives out ports, so none is taken during a restart.
pick_port() { echo $((20000 + RANDOM % 12000)) >"$DIR/$1.port"; }

# In its own process group, so that Ctrl-C at the terminal leaves the order of clean-up to us.
detach() { # LOG CMD...
  set -m
  "${@:2}" </dev/null &>"$1" &
  disown
  set +m
}

spawn() { # DAEMON CMD...
  : >"$DIR/$1.log"
  detach "$DIR/$1.log" "${@:2}"
  echo $! >"$DIR/$1.pid"
}

logged_or_died() { grep -q "$2" "$DIR/$1.log" || stopped "$1"; }

# The log tells that the port is ours; connecting to it could reach somebody else's server.
await_listening() { # DAEMON LOG_TEXT
  retry $START_SECONDS logged_or_died "$@" && running "$1"
}

start_etcd() {
  local client peer
  client=http://127.0.0.1:$(port etcd) peer=http://127.0.0.1:$(port etcd-peer)
  spawn etcd etcd --data-dir "$DIR/etcd" --heartbeat-interval 20 --election-timeout 100 \
    --listen-client-urls "$client" --advertise-client-urls "$client" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  await_listening etcd "ready to serve client requests"
}

start_api_server() { # DAEMON
  local flag flags=()
  while read -r flag; do flags+=("$flag"); done <"$DIR/flags"
  spawn "$1" kube-apiserver "${flags[@]}" --etcd-servers "http://127.0.0.1:$(port etcd)" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$(port "$1")" \
    --cert-dir "$DIR/pki" --token-auth-file "$DIR/tokens.csv" --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --service-account-key-file "$DIR/pki/accounts.key" --service-account-signing-key-file "$DIR/pki/accounts.key" \
    --endpoint-reconciler-type none --disable-admission-plugins ServiceAccount
  await_listening "$1" "Serving securely on"
}

launch() { # DAEMON
  if [[ $1 == etcd ]]; then start_etcd; else start_api_server "$1"; fi
}

start_on_free_ports() { # DAEMON PORT_NAME...
  local name
  for _ in 1 2 3 4 5; do
    for name; do pick_port "$name"; done
    if launch "$1"; then return; fi
    grep -q "address already in use" "$DIR/$1.log" || break
  done
  fail_with_log "$1"
}

fail_with_log() {
  tail -n 15 "$DIR/$1.log" >&2
  die "$1 did not start"
}

write_kubeconfig() { # TOKEN
  cat >"$DIR/kubeconfig" <<END
apiVersion: v1
kind: Config
current-context: dlock
contexts: [{name: dlock, context: {cluster: dlock, user: admin, namespace: default}}]
users: [{name: admin, user: {token: "$1"}}]
clusters:
  - name: dlock
    cluster:
      server: https://127.0.0.1:$(port kube-apiserver)
      certificate-authority-data: $(base64 <"$DIR/pki/apiserver.crt" | tr -d '\n')
END
}

follow_owner() {
  while [[ -d $DIR ]] && alive "$CLUSTER_OWNER"; do sleep 1; done
  down
}

up() {
  local token
  [[ -z $(ls -A "$DIR") ]] || die "$DIR is not empty; if it holds a cluster, run: $0 down $DIR"
  "$ROOT/hack/tools.sh" cluster
  umask 077
  mkdir "$DIR/pki"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  trap down EXIT
  trap 'exit 1' HUP INT TERM
  openssl genrsa -out "$DIR/pki/accounts.key" 2048 2>/dev/null
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=clients -days 365 \
    -keyout "$DIR/pki/clients.key" -out "$DIR/pki/clients.crt" 2>/dev/null
  echo "--client-ca-file=$DIR/pki/clients.crt${CLUSTER_FLAGS:+$'\n'$CLUSTER_FLAGS}" >"$DIR/flags"
  start_on_free_ports etcd etcd-peer
  if [[ -n ${CLUSTER_REVISION:-} ]]; then
    snapshot
    restore "$CLUSTER_REVISION"
  fi
  start_on_free_ports kube-apiserver
  write_kubeconfig "$token"
  await_ready kube-apiserver
  trap - EXIT
  if [[ -n ${CLUSTER_OWNER:-} ]]; then detach /dev/null follow_owner; fi
}

crds_served() { admin get distributedlocks,lockclaims,lockhistories,donekeys &>/dev/null; }

crds() {
  admin apply --server-side --force-conflicts -f "$ROOT/crds" >/dev/null
  {
    admin create clusterrole heartbeat --verb=get --resource=leases --resource-name=dlock-installation --dry-run=client -o json
    admin create clusterrolebinding heartbeat --clusterrole=heartbeat --group=system:authenticated --dry-run=client -o json
  } | admin apply -f - >/dev/null
  retry $START_SECONDS crds_served || die "the API server does not serve the CRDs"
}

signal() { # DAEMON SIGNAL
  running "$1" || die "$1 is not running in $DIR"
  kill -s "$2" "$(<"$DIR/$1.pid")"
}

stop() {
  if running "$1"; then signal "$1" KILL; fi
  retry 30 stopped "$1" || die "$1 did not end"
  rm -f "$DIR/$1.pid"
}

start() {
  stopped "$1" || die "$1 is already running in $DIR"
  if [[ -f $DIR/$1.port ]]; then launch "$1" || fail_with_log "$1"; else start_on_free_ports "$1"; fi
  [[ $1 == etcd ]] || await_ready "$1"
}

snapshot() { quietly etcdctl --endpoints "127.0.0.1:$(port etcd)" snapshot save "$DIR/snapshot"; }

quietly() { "$@" &>"$DIR/etcdctl.log" || die "$1 failed: $(<"$DIR/etcdctl.log")"; }

restore() { # [BUMP]
  local server peer
  [[ -f $DIR/snapshot ]] || die "there is no snapshot in $DIR"
  peer=http://127.0.0.1:$(port etcd-peer)
  stop etcd
  rm -rf "${DIR:?}/etcd"
  quietly etcdctl snapshot restore "$DIR/snapshot" --data-dir "$DIR/etcd" \
    --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  if (($# > 0)); then
    "$ROOT/hack/tools.sh" go
    set_up_go
    go -C "$ROOT/hack/bump-revision" run . "$DIR/etcd/member/snap/db" "$1"
  fi
  start etcd
  for server in kube-apiserver kube-apiserver-2; do
    if running $server; then await_ready $server; fi
  done
}

down() {
  [[ -f $DIR/tokens.csv ]] || return 0
  stop kube-apiserver-2
  stop kube-apiserver
  stop etcd
  rm -rf "$DIR"
}

(($# >= 2)) || usage
case $2 in /*) DIR=$2 ;; *) DIR=$PWD/$2 ;; esac
keep_caches_in "$DIR"
case $1:${3:-} in
  *: | restore:bump) ;;
  restore:*) usage ;;
  *:etcd | *:kube-apiserver | *:kube-apiserver-2) ;;
  *) usage ;;
esac
case $1:$# in
  up:2) mkdir -p "$DIR"; up ;;
  crds:2 | down:2 | snapshot:2 | restore:2) "$1" ;;
  stop:3 | start:3) "$1" "$3" ;;
  restart:3) stop "$3"; start "$3" ;;
  restore:3) restore 1000000000 ;;
  signal:4) signal "$3" "$4" ;;
  *) usage ;;
esac
