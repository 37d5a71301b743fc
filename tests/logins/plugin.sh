#!/usr/bin/env bash
# A login plugin that works in the current directory. It notes each run in `runs`.
#   plugin.sh [ARGUMENT...]
# It sources `before` if that exists, and prints the status in `status`, or else the token $TOKEN.
set -euo pipefail

typed=$(if [[ -t 0 ]]; then echo terminal; else cat; fi)
jq -cn --argjson info "$KUBERNETES_EXEC_INFO" --arg stdin "$typed" --arg extra "${EXTRA-unset}" \
  '{info: $info, stdin: $stdin, extra: $extra, arguments: $ARGS.positional}' --args "$@" >>runs
# shellcheck disable=SC1091 # each test writes its own
if [[ -e before ]]; then source ./before; fi
status=$(cat status 2>/dev/null || echo "{\"token\": \"$TOKEN\"}")
jq -n --argjson info "$KUBERNETES_EXEC_INFO" --argjson status "$status" \
  '{kind: "ExecCredential", apiVersion: $info.apiVersion, status: $status}'
