#!/usr/bin/env bash
# Installs the programs that the demo and the tests need into .tools/bin, at pinned versions.
#   tools.sh GROUP...
# Groups:
#   cluster    etcd, kube-apiserver, kubectl, helm
#   backends   Redis, Valkey, memcached (a system package), and for the examples a JDK, curl, git and jq
#   commands   Perl and BusyBox (system packages), which the tests run under dlock
#   libraries  other lock libraries, from Maven Central and PyPI, and a JDK, Maven and Python for them
#   python     what the Python client's tests need, from PyPI
#   java       a JDK, Maven, Checkstyle, and as java21 the release whose virtual threads a monitor pins
#   go         Go; its race detector also needs a C compiler
#   terraform  OpenTofu, and its time provider
#   helm3      the previous major release of Helm, as helm3
#   lint       shellcheck, actionlint, ruff, mypy, Checkstyle, promtool (a system package)
#   node       kubelet and a container runtime (system packages), for hack/node.sh
#   image      buildah (a system package), unless Docker or Podman works
#   roots      the CA roots of the image
# KUBERNETES_VERSION picks another release; it goes to .tools/bin-VERSION, beside the default.
# DLOCK_TOOLS names directories, joined by colons, with programs to use instead of installing them.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

MICROMAMBA_VERSION=2.3.3-0
MAVEN_DEPENDENCY_PLUGIN=org.apache.maven.plugins:maven-dependency-plugin:3.9.0

find_installer() {
  local name platform
  for name in micromamba mamba conda; do
    if command -v $name; then return; fi
  done
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    "Darwin x86_64") platform=osx-64 ;;
    "Darwin arm64") platform=osx-arm64 ;;
    *) die "no micromamba for $(uname -sm): name your own programs in DLOCK_TOOLS" ;;
  esac
  curl -fsSL -o "$TOOLS/micromamba.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/download/$MICROMAMBA_VERSION/micromamba-$platform" ||
    die "could not download micromamba: put micromamba, mamba or conda on PATH"
  chmod +x "$TOOLS/micromamba.part"
  mv "$TOOLS/micromamba.part" "$TOOLS/bin/micromamba"
  echo "$TOOLS/bin/micromamba"
}

# Makes a second run wait for the first. macOS has no flock.
take_turn() {
  local owner
  [[ $(readlink "$TOOLS/installing") != "$$" ]] || return 0
  until ln -s $$ "$TOOLS/installing" 2>/dev/null; do
    if owner=$(readlink "$TOOLS/installing") && ! alive "$owner"; then rm -f "$TOOLS/installing"; fi
    sleep 1
  done
  trap 'rm -f "$TOOLS/installing"' EXIT
}

brought_by_user() { [[ -n ${DLOCK_TOOLS:-} ]] && PATH=$DLOCK_TOOLS has "$1"; }

install_package() { # NAME VERSION: into packages/NAME-VERSION
  local prefix=$TOOLS/packages/$1-$2 installer
  take_turn
  [[ ! -e $prefix/.complete ]] || return 0
  echo "Installing $1 $2" >&2
  installer=$(find_installer)
  rm -rf "$prefix"
  CONDA_PKGS_DIRS=$TOOLS/downloads MAMBA_ROOT_PREFIX=$TOOLS/mamba "$installer" create --yes --quiet \
    --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 ||
    die "could not install $1 $2 from conda-forge: name your own programs in DLOCK_TOOLS"
  touch "$prefix/.complete"
}

conda_package() { # NAME VERSION PROGRAM...
  local name=$1 version=$2 bin=$TOOLS/bin source=packages/$1-$2/bin program
  shift 2
  if [[ $version == "$KUBERNETES_VERSION" && $version != "$DEFAULT_KUBERNETES_VERSION" ]]; then
    bin=$TOOLS/bin-$version
  fi
  for program; do
    if brought_by_user "$program" || [[ $bin/$program -ef $TOOLS/$source/$program ]]; then continue; fi
    install_package "$name" "$version"
    [[ -x $TOOLS/$source/$program ]] || die "$name $version has no $program"
    mkdir -p "$bin"
    ln -sf "../$source/$program" "$bin/$program"
  done
}

need_java() { javac -version &>/dev/null || conda_package openjdk 21.0.10 java javac; }

need_maven() {
  need_java
  has mvn || conda_package maven 3.9.16 mvn
}

# Debian's own Python lacks ensurepip, and so cannot make an environment.
need_python() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    conda_package python 3.11 python3
}

# Fills DIR anew by CMD, unless that was last done for the same LIST of packages.
install_from_list() { # DIR LIST CMD...
  local dir=$1 list=$2
  shift 2
  if cmp -s "$list" "$dir/.list"; then return; fi
  take_turn
  if cmp -s "$list" "$dir/.list"; then return; fi
  echo "Installing ${list#"$ROOT"/}" >&2
  rm -rf "$dir"
  "$@" >&2 || die "could not install ${list#"$ROOT"/}: see the error above, and check that its registry can be reached"
  cp "$list" "$dir/.list"
}

java_packages() { # NAME POM: its dependencies, as jars in java/NAME
  need_maven
  install_from_list "$TOOLS/java/$1" "$ROOT/$2" maven --quiet --file "$ROOT/$2" \
    "$MAVEN_DEPENDENCY_PLUGIN:copy-dependencies" -DoutputDirectory="$TOOLS/java/$1"
}

new_python_environment() { # DIR REQUIREMENTS
  python3 -m venv "$1" && "$1/bin/python" -m pip install --quiet --no-cache-dir --no-deps --requirement "$2"
}

python_packages() { # NAME REQUIREMENTS: an environment in python/NAME. The file pins indirect dependencies too.
  need_python
  install_from_list "$TOOLS/python/$1" "$ROOT/$2" new_python_environment "$TOOLS/python/$1" "$ROOT/$2"
}

install_checkstyle() {
  if brought_by_user checkstyle; then return; fi
  java_packages checkstyle hack/checkstyle/pom.xml
  cat >"$TOOLS/bin/checkstyle.$$" <<'SCRIPT'
#!/bin/sh
exec java -cp "$(dirname "$0")/../java/checkstyle/*" com.puppycrawl.tools.checkstyle.Main "$@"
SCRIPT
  chmod +x "$TOOLS/bin/checkstyle.$$"
  mv "$TOOLS/bin/checkstyle.$$" "$TOOLS/bin/checkstyle"
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

system_packages() { # NAME...
  take_turn
  echo "Installing $*" >&2
  if has apt-get; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 \
      --no-install-recommends "$@" >/dev/null
  elif has brew; then
    brew install "$@"
  else
    die "install these with your system's package manager, then try again: $*"
  fi
}

# Debian's package is unpacked rather than installed, which would start a Prometheus server.
install_promtool() {
  local dir=$TOOLS/packages/promtool download=(apt-get download -qq -o APT::Sandbox::User=root)
  if ! has apt-get; then
    system_packages prometheus
    return
  fi
  take_turn
  echo "Installing promtool" >&2
  as_root apt-get update -qq
  rm -rf "$dir"
  mkdir -p "$dir"
  (cd "$dir" && { "${download[@]}" promtool 2>/dev/null || "${download[@]}" prometheus; })
  dpkg-deb --extract "$dir"/*.deb "$dir"
  ln -sf ../packages/promtool/usr/bin/promtool "$TOOLS/bin/promtool"
}

group_cluster() {
  conda_package etcd 3.4.16 etcd etcdctl
  conda_package kubernetes-server "$KUBERNETES_VERSION" kube-apiserver
  conda_package kubernetes-client "$KUBERNETES_VERSION" kubectl
  conda_package kubernetes-helm 4.2.0 helm
  has openssl || conda_package openssl 3.5 openssl
}

group_backends() {
  conda_package redis-server 8.8.0 redis-server redis-cli
  conda_package valkey-server 9.1.0 valkey-server
  has memcached || system_packages memcached
  need_java
  has curl || conda_package curl 8.23.0 curl
  has git || conda_package git 2.56.0 git
  has jq || conda_package jq 1.8.2 jq
}

group_commands() {
  has perl || system_packages perl
  has busybox || [[ $(uname) != Linux ]] || system_packages busybox-static
}

group_libraries() {
  java_packages libraries tests/backends/libraries/pom.xml
  python_packages libraries tests/backends/libraries/requirements.txt
}

group_python() { python_packages client clients/python/requirements-dev.txt; }

group_java() {
  need_maven
  install_checkstyle
  if brought_by_user java21 || [[ -x $TOOLS/bin/java21 ]]; then return; fi
  install_package openjdk 21.0.10
  ln -sf ../packages/openjdk-21.0.10/bin/java "$TOOLS/bin/java21"
}

group_go() { has go || conda_package go-nocgo 1.26 go gofmt; }

group_terraform() {
  local name=terraform-provider-time version=0.14.0
  conda_package opentofu 1.11.5 tofu
  if brought_by_user $name; then return; fi
  install_package $name $version
  (cd "$TOOLS/bin" && ln -sf ../packages/$name-$version/plugins/*/hashicorp/time/$version/*/"${name}_v$version" $name)
}

group_helm3() {
  local version=3.19.0
  if brought_by_user helm3; then return; fi
  install_package kubernetes-helm $version
  ln -sf "../packages/kubernetes-helm-$version/bin/helm" "$TOOLS/bin/helm3"
}

group_lint() {
  conda_package shellcheck 0.11.0 shellcheck
  conda_package actionlint 1.7.12 actionlint
  conda_package ruff 0.16.9 ruff
  conda_package mypy 2.3.0 mypy
  install_checkstyle
  has promtool || install_promtool
}

group_node() {
  local PATH=$PATH:/usr/sbin:/sbin missing=()
  group_cluster
  conda_package kubernetes-server "$KUBERNETES_VERSION" kube-controller-manager kube-scheduler
  conda_package kubernetes-node "$KUBERNETES_VERSION" kubelet kube-proxy
  has containerd || missing+=(containerd)
  has runc || missing+=(runc)
  has ip || missing+=(iproute2)
  has iptables || missing+=(iptables)
  [[ -x /usr/lib/cni/bridge || -x /usr/libexec/cni/bridge || -x /opt/cni/bin/bridge ]] ||
    missing+=(containernetworking-plugins)
  has busybox && ! ldd "$(command -v busybox)" &>/dev/null || missing+=(busybox-static)
  ((${#missing[@]} == 0)) || system_packages "${missing[@]}"
}

group_image() {
  image_builder >/dev/null || system_packages buildah
}

group_roots() {
  local version=2026.10.18
  install_package ca-certificates $version
  ln -sf "packages/ca-certificates-$version/ssl/cacert.pem" "$TOOLS/ca-certificates.crt"
}

(($# > 0)) || usage
mkdir -p "$TOOLS/bin"
TOOLS=$(cd "$TOOLS" && pwd -P)
for group; do
  has "group_$group" || usage
  "group_$group"
done
