#!/usr/bin/env bash
# Builds the last release from this repository's history, for the upgrade test, and prints its folder.
# The folder has that release's source, and its program as ./dlock.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
folder=$CARGO_TARGET_DIR/release-$LAST_RELEASE
if [[ ! -x $folder/dlock ]]; then
  git cat-file -e "$LAST_RELEASE" || die "needs commit $LAST_RELEASE: run \`git fetch --unshallow\`"
  rm -rf "$folder" && mkdir -p "$folder"
  git archive "$LAST_RELEASE" | tar -x -C "$folder"
  cd "$folder"
  # It shares the built dependencies, so its own files need other names. Building a test picks the same features.
  sed -i.old -e 's/^version = ".*"$/version = "0.0.0"/' -e '/^dlock-login = /s/"=[^"]*"/"0.0.0"/' \
    -e '/^\[\[bin]]$/{n;s/dlock/dlock-released/;}' Cargo.toml
  sed -i.old -E '/^name = "dlock(-login)?"$/{n;s/".*"/"0.0.0"/;}' Cargo.lock
  echo '//! Empty.' >tests/main.rs
  cargo test --locked --workspace --test main --no-run >&2
  cp "$CARGO_TARGET_DIR/debug/dlock-released" dlock
fi
echo "$folder"
