#!/usr/bin/env bash
# Runs the slow tests of the Spring and ShedLock adapters. `hack/clients.sh habitats java` calls it with a cluster.
#   spring.sh [MAVEN_OPTION]...    such as -Dtest=LeaderTest
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/../lib.sh"
[[ -n ${DLOCK_TEST_KUBECONFIG:-} && -n ${KUBECONFIG:-} ]] || usage
cd "$ROOT/clients/java"

# Spring Boot's version and ShedLock's, oldest first.
boots=
for versions in 3.4.13/6.6.1 3.5.16/7.12.0 4.2.1/7.12.0; do
  maven --quiet --activate-profiles spring-tests --projects spring-tests/shop --also-make compile \
    -Dshop.boot="${versions%/*}" -Dshop.shedlock="${versions#*/}"
  boots+=${boots:+,}${versions%/*}
done
maven --quiet --activate-profiles spring-tests --projects spring-tests --also-make test \
  -Dboots="$boots" -Dsurefire.failIfNoSpecifiedTests=false "$@"
