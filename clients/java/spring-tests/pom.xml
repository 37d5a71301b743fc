<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.dlock</groupId>
    <artifactId>dlock-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>dlock-spring-tests</artifactId>
  <description>Slow tests of the adapters and the starter. Not for release.</description>

  <properties>
    <forkCount>0</forkCount>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.dlock</groupId>
      <artifactId>dlock-shedlock</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-core</artifactId>
      <version>${shedlock.version}</version>
      <scope>test</scope>
    </dependency>
    <!-- ShedLock's own tests of a provider. -->
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-test-support</artifactId>
      <version>6.6.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
