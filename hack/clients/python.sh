# shellcheck shell=bash
# The steps of hack/clients.sh for clients/python.

python=$TOOLS/python/client/bin/python

step_lint() {
  ruff check --no-cache . "$ROOT/examples"
  ruff format --no-cache --line-length 120 --check . "$ROOT/examples"
  mypy --cache-dir "$TOOLS/python/mypy-cache" --python-executable "$python" src "$ROOT"/examples/migrating/*.py
}

step_build() {
  printf '#!/bin/sh\nPYTHONPATH=%q exec %q "$@"\n' "$PWD/src" "$python" >"$DRIVERS/python-with-dlock"
  printf '#!/bin/sh\nexec %q %q "$@"\n' "$DRIVERS/python-with-dlock" "$PWD/conformance/driver.py" >"$DRIVERS/python"
  chmod +x "$DRIVERS/python" "$DRIVERS/python-with-dlock"
}

run_pytest() { PYTHONPATH=$PWD/src:$PWD/tests "$python" -m pytest -p no:cacheprovider --quiet "$@"; }

step_test() { run_pytest tests --ignore tests/habitats; }

step_habitats() { run_pytest tests/habitats; }

step_package() { "$python" -m build --no-isolation --outdir "$DIST" . >/dev/null; }

step_try() {
  local source neighbour
  DIST=$WORK step_package
  first_code_block python README.md >"$WORK/example.py"
  cd "$WORK" || exit
  "${PYTHON:-python3}" -m venv environment
  for source in "$WORK"/*.whl "git+file://$ROOT#subdirectory=clients/python"; do
    environment/bin/pip install --quiet --no-compile --disable-pip-version-check "$source"
    environment/bin/python example.py
    environment/bin/pip uninstall --quiet --yes dlock-client
  done
  # Each of these caps the version of a package that a Kubernetes client might want.
  for neighbour in dagster-k8s==0.29.27 kfp==2.18.2; do
    environment/bin/pip install --quiet --dry-run --disable-pip-version-check "$WORK"/*.whl "$neighbour"
  done
}
