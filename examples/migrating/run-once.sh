#!/bin/sh
# Every replica calls this at the same minute. One runs the job; the others log who does, and exit 0.
#   run-once.sh NAME COMMAND...
set -eu
job=$1
shift

exec dlock run "job:$job" --holder "${REPLICA:-$(hostname)}" --no-wait --min-hold 50s --busy-exit-code 0 -- "$@"
