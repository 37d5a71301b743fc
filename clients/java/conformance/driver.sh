#!/bin/sh
# Starts the Java client's driver. hack/clients.sh copies this beside the jars.
here=$(dirname "$0")
main=dev.dlock.conformance.Driver
[ "${1:-}" != replay ] || main=dev.dlock.Replay
# A test's run is too short to gain from the optimizing compiler.
compilers=-XX:TieredStopAtLevel=1
[ -z "${DLOCK_BENCH:-}" ] || compilers=-XX:+TieredCompilation
exec java "$compilers" -XX:+UseSerialGC -XX:-UsePerfData -Dslf4j.internal.verbosity=ERROR \
  -cp "$here/java-driver/driver.jar:$here/java-jars/*" $main
