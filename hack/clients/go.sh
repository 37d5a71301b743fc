# shellcheck shell=bash
# The steps of hack/clients.sh for the Go client, and for the other Go programs in this repository.

MODULE=dlock.dev/client
EXAMPLE=$ROOT/examples/migrating/run-once
JUDGE=$ROOT/tests/conformance/judge

set_up_go
[[ -n ${DLOCK_BENCH:-} ]] || export GOFLAGS="$GOFLAGS -race" CGO_ENABLED=1

step_lint() {
  local module unformatted
  unformatted=$(gofmt -l "$PWD" "$EXAMPLE" "$JUDGE" "$ROOT/benches" "$ROOT/hack")
  [[ -z $unformatted ]] || die "run \`gofmt -w\` on: $unformatted"
  for module in "$PWD" dlockotel "$EXAMPLE" "$JUDGE"; do
    go -C "$module" vet -tags habitats ./...
  done
}

step_build() {
  go build -o "$DRIVERS/go" ./internal/driver
  go -C "$EXAMPLE" build -o "$DRIVERS/run-once" .
  go -C "$JUDGE" build -o "$DRIVERS/judge" .
}

step_test() {
  # The tests mostly wait, so more can run at once than there are cores.
  go test -count=1 -parallel=8 ./...
  go -C "$JUDGE" test -count=1 ./...
}

step_habitats() {
  go test -count=1 -parallel=8 -tags habitats -run '^TestHabitat' .
  go -C dlockotel test -count=1 .
}

archive_name() { echo "dlock-client-go-$(package_version)"; }

step_package() {
  local name
  name=$(archive_name)
  cp -R . "$WORK/$name"
  # The tests and the driver need the checkout.
  rm -r "$WORK/$name/internal/driver"
  find "$WORK/$name" -name '*_test.go' -delete
  mkdir -p "$DIST"
  tar -czf "$DIST/$name.tar.gz" -C "$WORK" "$name"
}

# Makes a module with the README's example, and runs it with the client that INSTALL prints the path of.
# Then it adds the binding for OpenTelemetry, which the module must not have needed before.
try_example() { # NAME INSTALL
  mkdir "$WORK/$1"
  first_code_block go README.md >"$WORK/$1/main.go"
  (
    cd "$WORK/$1" || exit
    go mod init example.com/app
    client=$("$2")
    go mod edit -replace "$MODULE=$client"
    go mod tidy
    go run . | grep 'token [0-9]'
    ! grep opentelemetry go.mod go.sum || die "the client alone brings in OpenTelemetry"
    printf 'package main\n\nimport _ "%s"\n' "$MODULE/dlockotel" >metrics.go
    go mod edit -replace "$MODULE/dlockotel=$client/dlockotel"
    go mod tidy
    go build -o app .
  )
}

install_from_package() {
  tar -xzf "$WORK/dist/$(archive_name).tar.gz"
  echo "./$(archive_name)"
}

install_from_git() {
  git clone --quiet --depth 1 "file://$ROOT" ../dlock
  echo ../dlock/clients/go
}

step_try() {
  DIST=$WORK/dist step_package
  # This fetches all that the client needs, so that no server is asked about its own name below.
  go mod tidy -diff
  go -C dlockotel mod tidy -diff
  export GOPROXY=file://$GOMODCACHE/cache/download GOSUMDB=off
  try_example from-package install_from_package
  try_example from-git install_from_git
}
