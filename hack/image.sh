#!/usr/bin/env bash
# Builds the image with Docker, Podman or buildah.
#   image.sh build        build it
#   image.sh push         push what was built
#   image.sh save FILE    write what was built as an archive
# IMAGE is its name, by default localhost/dlock:VERSION. BUILDER picks one of the three programs.
# On Linux the host compiles the binary (see static-binary.sh), or BINARY names a static one.
# Elsewhere, as on macOS, the Dockerfile compiles it in a container. RUST_IMAGE asks for that, and names its image.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

IMAGE=${IMAGE:-localhost/dlock:$(package_version)}

# Pinned roots, because the host's may include its owner's private ones.
gather_files() {
  local root=$SCRATCH/rootfs
  umask 022
  mkdir -p "$root/usr/local/bin" "$root/etc/ssl/certs"
  "$ROOT/hack/tools.sh" roots
  install -m 644 "$TOOLS/ca-certificates.crt" "$root/etc/ssl/certs"
  if [[ -n ${BINARY:-} ]]; then
    install -m 755 "$BINARY" "$root/usr/local/bin/dlock"
  else
    "$ROOT/hack/static-binary.sh" "$root/usr/local/bin/dlock"
  fi
}

build_from_hosts_binary() {
  scratch_with_cleanup :
  gather_files
  sed -n '/^FROM scratch/,$ { s/--from=compiled //; p; }' "$ROOT/Dockerfile" >"$SCRATCH/Dockerfile"
  "$BUILDER" build --tag "$IMAGE" "$SCRATCH"
}

build_in_container() {
  local base
  base=$(sed -n 's/^ARG RUST_IMAGE=//p' "$ROOT/Dockerfile")
  # Podman and buildah may have no registry set for a short name. With this prefix they look where Docker does.
  [[ ${BUILDER##*/} == docker ]] || base=docker://$base
  "$BUILDER" build --tag "$IMAGE" --build-arg "RUST_IMAGE=${RUST_IMAGE:-$base}" "$ROOT"
}

build() {
  if [[ -n ${BINARY:-} ]] || { [[ -z ${RUST_IMAGE:-} ]] && can_link_statically; }; then
    build_from_hosts_binary
  else
    build_in_container
  fi
  echo "Built $IMAGE"
}

save() {
  rm -f "$1"
  if [[ $BUILDER == buildah ]]; then
    buildah push --quiet "$IMAGE" "docker-archive:$1:$IMAGE"
  else
    "$BUILDER" save --output "$1" "$IMAGE"
  fi
}

"$ROOT/hack/tools.sh" image
BUILDER=$(image_builder)
case ${1:-}:$# in
  build:1) build ;;
  push:1)
    [[ $IMAGE != localhost/* ]] || die "name the image in your registry, as in IMAGE=registry.example.com/dlock:1"
    "$BUILDER" push "$IMAGE"
    ;;
  save:2) save "$2" ;;
  *) usage ;;
esac
