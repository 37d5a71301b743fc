#!/usr/bin/env bash
# Every check that needs no cluster.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

python_folders=(benches tests)
java_folders=(examples tests)

hack/tools.sh cluster helm3 lint
scratch_with_cleanup :
keep_caches_in "$SCRATCH"
set -x
cargo fmt --all --check
rustfmt --check --edition 2024 benches/peers/lease-manager/src/main.rs
ruff check --no-cache --line-length 120 "${python_folders[@]}"
ruff format --no-cache --line-length 120 --check "${python_folders[@]}"
mypy --strict --cache-dir "$SCRATCH/mypy" benches
checkstyle -c hack/checkstyle/rules.xml "${java_folders[@]}"
hack/mutants.sh --check
find hack clients examples tests .ci -type f \( -name '*.sh' -o -name run \) \
  -exec shellcheck --external-sources --check-sourced --source-path hack --source-path . {} +
actionlint .github/workflows/*.yaml
for helm in helm helm3; do
  $helm lint --strict --quiet charts/dlock
  $helm lint --strict --quiet charts/dlock --values tests/chart/everything.yaml
done
promtool check rules charts/dlock/files/alerts.yaml
promtool test rules tests/chart/alerts.yaml
cargo clippy --locked --workspace --all-targets --test e2e --test long_queue -- -D warnings
# A library user picks a version of k8s-openapi; the variable stands in for that.
K8S_OPENAPI_ENABLED_VERSION=1.33 cargo clippy --locked --lib --no-default-features -- -D warnings
