<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.dlock</groupId>
    <artifactId>dlock-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>dlock-client</artifactId>
  <description>The dlock client, with java.util.concurrent's Lock and ReadWriteLock</description>

  <properties>
    <module.name>dev.dlock</module.name>
  </properties>

  <dependencies>
    <!-- It brings fabric8's API and Jackson. Excluding its unused models would break applications that use them. -->
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-httpclient-jdk</artifactId>
      <version>7.9.0</version>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <version>1.18.1</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>io.opentelemetry</groupId>
      <artifactId>opentelemetry-api</artifactId>
      <version>1.55.0</version>
      <optional>true</optional>
    </dependency>
  </dependencies>
</project>
