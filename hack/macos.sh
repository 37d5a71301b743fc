#!/usr/bin/env bash
# Type-checks and lints the library and the program for macOS, on any host. Nothing is linked or run.
# It uses your Rust if that has the target, and otherwise installs one from conda-forge into target/macos.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

TARGET=aarch64-apple-darwin
CONDA_RUST=1.96.0
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}/macos

use_conda_rust() {
  local prefix=$CARGO_TARGET_DIR/rust-$CONDA_RUST installer
  if [[ ! -e $prefix/.complete ]]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
      die "run \`rustup target add $TARGET\`, or put micromamba, mamba or conda on PATH"
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "rust=$CONDA_RUST" "rust-std-$TARGET=$CONDA_RUST"
    touch "$prefix/.complete"
  fi
  PATH=$prefix/bin:$PATH
}

(($# == 0)) || usage
[[ -d $(rustc --print target-libdir --target $TARGET) ]] || use_conda_rust
# Dependencies compile C, which needs Apple's SDK. A check never reads the result, so `true` does for the tools.
export CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true SDKROOT=/
cargo clippy --locked --target $TARGET --lib --bins --examples -- -D warnings
