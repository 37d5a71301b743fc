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
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>2.21.4</version>
    </dependency>
    <dependency>
      <groupId>org.yaml</groupId>
      <artifactId>snakeyaml</artifactId>
      <version>2.5</version>
    </dependency>
    <!-- It brings Netty's HTTP, TLS and SOCKS. Spring Boot would take Jetty's or Apache's client, if either were here,
         for the application's own requests. The code uses only what Netty 4.1 and 4.2 both have. -->
    <dependency>
      <groupId>io.netty</groupId>
      <artifactId>netty-handler-proxy</artifactId>
      <version>4.1.141.Final</version>
    </dependency>
    <!-- Only for fabric8's API, which has Config. Through this POM that is one level further from the application,
         so that Maven prefers the application's own fabric8, and no HTTP client of another release is registered. -->
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-httpclient-jdk</artifactId>
      <version>7.9.0</version>
      <type>pom</type>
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
