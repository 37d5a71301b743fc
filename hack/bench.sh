#!/usr/bin/env bash
# Installs the peers into .tools/peers, then measures them and dlock on a private control plane.
#   bench.sh [ROW...]
# benches/locks/main.rs names the rows. It needs python3 3.11 or later, with venv, and a quiet machine.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

peers=$TOOLS/peers
if (($# == 0)) || [[ " $* " == *" contended "* || $* == quick ]]; then
  if ! cmp -s benches/peers/requirements.txt "$peers/requirements.txt"; then
    python3 -m venv "$peers" || die "needs python3 with venv; on Debian, install python3-venv"
    "$peers/bin/pip" install --quiet --requirement benches/peers/requirements.txt
    cp benches/peers/requirements.txt "$peers"
  fi
  cargo build --release --locked --manifest-path benches/peers/lease-manager/Cargo.toml \
    --target-dir "${CARGO_TARGET_DIR:-target}"
  install "${CARGO_TARGET_DIR:-target}/release/lease-manager-client" "$peers/bin"
  hack/tools.sh go
  set_up_go
  # Here and not in `make lint`, which would have to compile all of client-go for it.
  go -C benches/peers/client-go vet .
  go -C benches/peers/client-go build -o "$peers/bin/client-go" .
fi
if (($# == 0)) || [[ " $* " == *" clients "* || $* == quick ]]; then
  export DLOCK_BENCH=1
  hack/clients.sh build
fi
cargo bench --locked --bench locks -- "$@"
