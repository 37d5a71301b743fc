#!/bin/sh
# Every replica calls this at the same minute. One runs the job; the others log who does, and exit 0.
#   [TURN=KEY] run-once.sh NAME COMMAND...
# A job that runs more often than daily needs a finer TURN, such as $(date -u +%FT%H).
set -eu
job=$1 turn=${TURN:-$(date -u +%F)}
shift

exec dlock run "job:$job" --once "$turn" --holder "${REPLICA:-$(hostname)}" --no-wait --busy-exit-code 0 -- "$@"
