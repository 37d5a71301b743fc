#!/usr/bin/env bash
# Builds dlock for Linux as one static file.
#   static-binary.sh OUTPUT
# PROFILE is the cargo profile, by default release.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

(($# == 1)) || usage
can_link_statically || die "needs Linux with glibc 2.34 or later; \`make image\` can compile in a container"
PROFILE=${PROFILE:-release}
# Only the last crate gets the flag, so the dependencies of an ordinary build are reused.
cargo rustc --manifest-path "$ROOT/Cargo.toml" --locked --profile "$PROFILE" --bin dlock -- \
  -C target-feature=+crt-static -C strip=symbols
mkdir -p "$(dirname "$1")"
install -m 755 "$(built_binary "$PROFILE")" "$1"
