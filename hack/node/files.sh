# shellcheck shell=bash
# The certificates, settings and images of hack/node.sh.

cni_dir() {
  local dir
  for dir in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
    if [[ -x $dir/bridge ]]; then echo "$dir"; return; fi
  done
  die "the CNI plugins are not installed"
}

new_cert() { # NAME SUBJECT OPENSSL_ARGS...
  openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -keyout "$PKI/$1.key" -out "$PKI/$1.crt" -subj "${@:2}"
}

write_pki() {
  local signed=(-CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE)
  new_cert ca /CN=node-ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign
  new_cert admin /O=system:masters/CN=admin "${signed[@]}"
  new_cert server /CN=kubernetes "${signed[@]}" \
    -addext "subjectAltName=IP:127.0.0.1,$(addresses node IP:),$(addresses api IP:),DNS:kubernetes.default.svc"
  openssl genrsa -out "$PKI/sa.key" 2048
}

write_kubeconfig() {
  cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: admin, user: {client-certificate: "$PKI/admin.crt", client-key: "$PKI/admin.key"}}]
END
}

write_runtime_config() {
  cat >"$STATE/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "$(cni_dir)", conf_dir = "$STATE/cni" }
END
  cat >"$STATE/cni/node.conflist" <<END
{"cniVersion": "1.0.0", "name": "node", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [$(addresses pods '[{"subnet": "' '"}]')]}}]}
END
}

write_kubelet_config() {
  cat >"$STATE/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/server.crt"
tlsPrivateKeyFile: "$PKI/server.key"
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
nodeStatusUpdateFrequency: 2s
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi}
END
}

write_rootfs() {
  local root=$STATE/image/rootfs applet
  mkdir -p "$root"/{bin,etc} && mkdir -m 1777 "$root/tmp"
  cp "$(command -v busybox)" "$root/bin/busybox"
  chroot "$root" /bin/busybox true || die "busybox must be statically linked"
  for applet in $(busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
  echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
  tar -C "$root" -cf "$STATE/image/layer.tar" .
}

busybox_archive() { # NAME CMD_JSON: prints a docker archive
  local dir=$STATE/image digest arch
  digest=$(sha256sum <"$dir/layer.tar")
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  cat >"$dir/config.json" <<END
{"os": "linux", "architecture": "$arch", "config": {"Env": ["PATH=/bin"], "Cmd": $2},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
  printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar"]}]' "$1" >"$dir/manifest.json"
  tar -C "$dir" -c manifest.json config.json layer.tar
}
