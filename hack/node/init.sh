# shellcheck shell=bash
# What runs inside the node's namespaces.

mount_cgroups() {
  local dir type options hierarchies
  hierarchies=$(findmnt -rn -R -o TARGET,FSTYPE,FS-OPTIONS /sys/fs/cgroup)
  umount -l /sys
  mount -t sysfs sysfs /sys
  while read -r dir type options; do
    mkdir -p "$dir"
    mount -t "$type" -o "rw,${options#r[ow]}" "$type" "$dir"
  done <<<"$hierarchies"
  if cgroup_v2; then
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

mount_private_dirs() {
  local key
  mount -t tmpfs tmpfs /run
  mount --bind "$STATE/lib" /var/lib
  mount --bind "$STATE/log" /var/log
  # The kubelet overwrites these machine-wide settings, so it gets copies.
  for key in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$key" >"/run/${key##*/}"
    mount --bind "/run/${key##*/}" "/proc/sys/$key"
  done
  mount --make-rshared /
}

spawn() { "$@" &>"$STATE/log/$1.log" & }
quiet_kubectl() { kubectl --request-timeout=5s "$@" &>/dev/null; }

start_api() {
  spawn etcd --data-dir="$STATE/etcd" \
    --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379
  spawn kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$(address "${FAMILIES[0]}" node)" \
    --service-cluster-ip-range="$(addresses services)" --authorization-mode=RBAC --allow-privileged \
    --tls-cert-file="$PKI/server.crt" --tls-private-key-file="$PKI/server.key" --client-ca-file="$PKI/ca.crt" \
    --kubelet-client-certificate="$PKI/admin.crt" --kubelet-client-key="$PKI/admin.key" \
    --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file="$PKI/sa.key" --service-account-signing-key-file="$PKI/sa.key"
}

start_runtime() {
  spawn containerd --config "$STATE/containerd.toml"
  retry 30 test -S /run/containerd/containerd.sock || die "containerd did not start"
  busybox_archive localhost/pause:latest '["sleep", "inf"]' | ctr -n k8s.io images import -
  busybox_archive "$SHELL_IMAGE" '["sh"]' | ctr -n k8s.io images import -
}

start_api_clients() {
  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  retry 120 quiet_kubectl get --raw /readyz || die "the API server did not start"
  spawn kube-controller-manager "${common[@]}" --root-ca-file="$PKI/ca.crt" \
    --service-account-private-key-file="$PKI/sa.key" --flex-volume-plugin-dir=/var/lib/flexvolume
  spawn kube-scheduler "${common[@]}"
  spawn kubelet --kubeconfig="$KUBECONFIG" --config="$STATE/kubelet.yaml" --node-ip="$(addresses node)" \
    --volume-plugin-dir=/var/lib/flexvolume
  spawn kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr="$(addresses pods)" --oom-score-adj=0 \
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
}

usable() {
  quiet_kubectl get serviceaccount/default configmap/kube-root-ca.crt &&
    quiet_kubectl wait --timeout=0 --for=condition=Ready node/node &&
    [[ -z $(kubectl get node/node -o 'jsonpath={.spec.taints}') ]] &&
    routes_to_api
}

# PID 1 of the node. When it exits, the kernel ends the other processes and drops the mounts.
init() {
  mount_cgroups
  mount_private_dirs
  create_network
  start_api
  start_runtime
  start_api_clients
  retry 120 usable || die "the node did not become ready"
  touch "$STATE/ready"
  wait -n || true
  die "a daemon exited"
}
