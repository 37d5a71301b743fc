#!/usr/bin/env bash
# Has a client's driver take a lock with only what a Pod has: a ServiceAccount's files and two variables.
#   in-a-pod.sh DRIVER
# KUBECONFIG must name a namespace with an operator. It needs Linux, and the right to make a user namespace.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/../lib.sh"

(($# == 1)) || usage
scratch_with_cleanup :
setting() { kubectl config view --raw --minify -o "jsonpath={$1}"; }

account=pod-$$ namespace=$(setting .contexts[0].context.namespace) address=$(setting .clusters[0].cluster.server)
address=${address#https://}
{
  kubectl create serviceaccount $account
  kubectl create role $account --verb='*' --resource=lockclaims
  kubectl create rolebinding $account --role=$account --serviceaccount="$namespace:$account"
} >/dev/null
files=$SCRATCH/run/secrets/kubernetes.io/serviceaccount
mkdir -p "$files"
printf %s "$(kubectl create token $account)" >"$files/token"
printf %s "$namespace" >"$files/namespace"
setting .clusters[0].cluster.certificate-authority-data | base64 --decode >"$files/ca.crt"

has_answered() { grep -qE '"(granted|failed)"' "$SCRATCH/events"; }
: >"$SCRATCH/events"
# shellcheck disable=SC2016,SC2094 # the inner shell expands it; the input ends once the output has the answer
{
  echo "{\"op\": \"acquire\", \"id\": \"1\", \"locks\": [{\"lock\": \"$account\"}]}"
  retry 90 has_answered
} | env -u KUBECONFIG HOME="$SCRATCH" KUBERNETES_SERVICE_HOST="${address%:*}" KUBERNETES_SERVICE_PORT="${address##*:}" \
  unshare --map-root-user --mount sh -c 'mount --bind "$HOME/run" /var/run && exec "$0"' "$1" >>"$SCRATCH/events"
grep -q '"granted"' "$SCRATCH/events" || die "${1##*/} got no lock as a Pod: $(cat "$SCRATCH/events")"
echo "${1##*/} gets a lock with a Pod's ServiceAccount"
