#!/usr/bin/env bash
# The hand-written lock that run-once.sh replaces. It is here for its flaws: do not copy it.
#   MEMCACHED=host:port run-once-memcached.sh NAME COMMAND...
set -eu
key=job:$1 replica=${REPLICA:-$(hostname)}
shift

memcached() { # LINE...
  { printf '%s\r\n' "$@" quit >&3 && tr -d '\r' <&3; } 3<>"/dev/tcp/${MEMCACHED/://}"
}

if [[ $(memcached "add $key 0 60 ${#replica}" "$replica") != STORED ]]; then
  echo "$key is held by $(memcached "get $key" | sed -n 2p)" >&2
  exit 0
fi
"$@"
memcached "delete $key" >/dev/null
