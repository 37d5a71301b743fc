#!/bin/sh
# Adds one to the number in a file that many instances share. The file's path is the lock's name.
#   update-file.sh /absolute/path
set -eu
file=$1

exec dlock run "$file" -- sh -eus "$file" <<'UPDATE'
count=0
if [ -e "$1" ]; then count=$(cat "$1"); fi
echo $((count + 1)) > "$1.$DLOCK_TOKEN"
mv "$1.$DLOCK_TOKEN" "$1"
UPDATE
