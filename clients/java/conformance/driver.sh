#!/bin/sh
# Starts the Java client's driver. hack/clients.sh copies this beside the jars.
here=$(dirname "$0")
main=dev.dlock.conformance.Driver
[ "${1:-}" != replay ] || main=dev.dlock.Replay
# A test's run is too short to gain from the optimizing compiler.
compilers=-XX:TieredStopAtLevel=1
[ -z "${DLOCK_BENCH:-}" ] || compilers=-XX:+TieredCompilation
# The build saves the classes that a start loads, which makes each later one cheaper.
classes=-XX:SharedArchiveFile
[ "${1:-}" != save-classes ] || classes=-XX:ArchiveClassesAtExit
java=java
[ "${DRIVER_HABITAT:-}" != virtual-threads ] || java=$here/java-driver/java21
# Each waiter takes a worker of the common pool, as it would for a ReentrantLock.
workers=-Djava.util.concurrent.ForkJoinPool.common.parallelism=32
exec "$java" "$compilers" "$classes=$here/java-driver/classes.jsa" -Xlog:disable -XX:+UseSerialGC -XX:-UsePerfData \
  "$workers" -cp "$here/java-driver/driver.jar:$here/java-jars/*" $main
