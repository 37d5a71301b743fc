# shellcheck shell=bash
# The steps of hack/clients.sh for the Java client.

MODULES=(dlock-client dlock-spring dlock-shedlock dlock-spring-boot-starter)
VERSION=$(package_version)

step_lint() {
  checkstyle -c "$ROOT/hack/checkstyle/rules.xml" --exclude-regexp /target/ .
}

# The driver is compiled apart from Maven, so that building it fetches neither JUnit nor Spring.
step_build() {
  local jars=$DRIVERS/java-jars driver=$DRIVERS/java-driver sources
  sources=$(find pom.xml dlock-client/pom.xml dlock-client/src conformance "$ROOT/hack/clients/java.sh" -type f \
    -exec cksum {} + | sort; java -version 2>&1; echo "$DRIVERS")
  if [[ -x $DRIVERS/java && -d $jars && $(cat "$driver/sources" 2>/dev/null) == "$sources" ]]; then return; fi
  rm -rf "$jars" "$driver"
  mkdir "$driver"
  maven --quiet --projects dlock-client compile jar:jar dependency:copy-dependencies -DoutputDirectory="$jars" \
    -DexcludeGroupIds=io.micrometer,io.opentelemetry
  cp "dlock-client/target/dlock-client-$VERSION.jar" "$jars"
  find conformance -name '*.java' -exec javac -J-XX:TieredStopAtLevel=1 --release 17 -Xlint:all -Werror -proc:none \
    -cp "$jars/*" -d "$WORK/classes" {} +
  java -m jdk.jartool/sun.tools.jar.Main --create --file "$driver/driver.jar" -C "$WORK/classes" .
  cp conformance/driver.sh "$DRIVERS/java"
  ln -s "$(command -v java21)" "$driver/java21"
  # A JDK that cannot save classes only starts the driver more slowly.
  KUBECONFIG=conformance/idle-kubeconfig.yaml "$DRIVERS/java" save-classes </dev/null >/dev/null || true
  echo "$sources" >"$driver/sources"
}

step_test() {
  # A JVM cannot set its own environment, so all the tests run inside this hold.
  DLOCK_CLAIM=$(dlock acquire around-the-tests --ttl 1h)
  export DLOCK_CLAIM
  # One test blocks the common pool, which a machine with two cores would not use.
  MAVEN_OPTS="-XX:+UseSerialGC -Djava.util.concurrent.ForkJoinPool.common.parallelism=2 ${MAVEN_OPTS:-}" \
    maven --quiet --activate-profiles tests test -DexcludedGroups=habitat
}

# With one carrier, a virtual thread that was pinned while it waited would stop all others.
step_habitats() {
  maven --quiet --activate-profiles tests --projects tests --also-make test -Dgroups=habitat -DforkCount=3 \
    -Djvm="$(readlink -f "$(command -v java21)")" -DargLine="-XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
      -Djava.util.concurrent.ForkJoinPool.common.parallelism=4 -Djdk.virtualThreadScheduler.maxPoolSize=1"
  "$ROOT/hack/clients/spring.sh"
}

# The archive is laid out as a Maven repository.
step_package() {
  local repository=$WORK/package/dev/dlock module
  maven --quiet compile jar:jar source:jar-no-fork
  mkdir -p "$DIST" "$repository/dlock-parent/$VERSION"
  cp pom.xml "$repository/dlock-parent/$VERSION/dlock-parent-$VERSION.pom"
  for module in "${MODULES[@]}"; do
    mkdir -p "$repository/$module/$VERSION"
    cp "$module/target/$module-$VERSION"{,-sources}.jar "$repository/$module/$VERSION"
    cp "$module/pom.xml" "$repository/$module/$VERSION/$module-$VERSION.pom"
  done
  tar -czf "$DIST/dlock-java-$VERSION.tar.gz" -C "$WORK/package" dev
}

step_try() {
  DIST=$WORK/dist step_package
  local_repository_without_dlock "$WORK/from-package"
  tar -xzf "$WORK/dist/dlock-java-$VERSION.tar.gz" -C "$WORK/from-package/maven"
  run_readme_example "$WORK/from-package"
  run_beside_fabric8 "$WORK/from-package" 6.13.5
  run_beside_fabric8 "$WORK/from-package" 7.1.0

  local_repository_without_dlock "$WORK/from-git"
  git clone --quiet --depth 1 "file://$ROOT" "$WORK/dlock"
  TOOLS=$WORK/from-git maven --quiet --file "$WORK/dlock/clients/java" install
  run_readme_example "$WORK/from-git"
}

# Makes DIR/maven, which shares the downloads of other groups.
local_repository_without_dlock() { # DIR
  mkdir -p "$1/maven"
  find "$TOOLS/maven" -mindepth 1 -maxdepth 1 ! -name dev -exec ln -s {} "$1/maven" \;
}

# Builds and runs a new project that depends on all the artifacts, as DIR/maven has them.
run_readme_example() { # DIR
  local module
  mkdir -p "$1/example/src/main/java"
  first_code_block java README.md >"$1/example/src/main/java/Example.java"
  for module in "${MODULES[@]}"; do
    first_code_block xml README.md | sed "s/dlock-client/$module/"
  done | run_project "$1" example Example
}

# dlock is declared first, which in Maven wins a tie between two versions.
run_beside_fabric8() { # DIR VERSION
  mkdir -p "$1/fabric8-$2/src/main/java"
  cp tests/BesideFabric8.java "$1/fabric8-$2/src/main/java"
  {
    first_code_block xml README.md
    echo "<dependency><groupId>io.fabric8</groupId><artifactId>kubernetes-client</artifactId>"
    echo "<version>$2</version></dependency>"
  } | run_project "$1" "fabric8-$2" BesideFabric8
  ! find "$1/fabric8-$2/target/dependency" -name 'kubernetes-*.jar' ! -name "*-$2.jar" | grep . ||
    die "dlock has mixed another release into fabric8 $2"
}

run_project() { # DIR PROJECT CLASS: with the dependencies on stdin. It must print a token.
  local project=$1/$2
  {
    echo "<project><modelVersion>4.0.0</modelVersion>"
    echo "<groupId>example</groupId><artifactId>example</artifactId><version>1</version>"
    echo "<properties><maven.compiler.release>17</maven.compiler.release></properties>"
    sed -n '/<build>/,/<\/build>/p' pom.xml
    echo "<dependencies>$(cat)</dependencies></project>"
  } >"$project/pom.xml"
  TOOLS=$1 maven --quiet --file "$project" compile dependency:copy-dependencies -Dproject.build.sourceEncoding=UTF-8
  java -XX:TieredStopAtLevel=1 -cp "$project/target/classes:$project/target/dependency/*" "$3" | grep token ||
    die "$3 failed in $project"
}
