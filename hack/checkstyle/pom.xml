<!-- The jars of Checkstyle. hack/tools.sh fetches them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.dlock</groupId>
  <artifactId>checkstyle-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- The last release that runs on Java 17. -->
    <dependency>
      <groupId>com.puppycrawl.tools</groupId>
      <artifactId>checkstyle</artifactId>
      <version>12.3.1</version>
    </dependency>
  </dependencies>
</project>
