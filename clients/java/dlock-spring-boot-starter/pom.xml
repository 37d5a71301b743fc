<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.dlock</groupId>
    <artifactId>dlock-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>dlock-spring-boot-starter</artifactId>
  <description>Sets up dlock's client, LockRegistry, LockProvider and metrics in Spring Boot 3 and 4</description>

  <properties>
    <module.name>dev.dlock.boot</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.dlock</groupId>
      <artifactId>dlock-spring</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.dlock</groupId>
      <artifactId>dlock-shedlock</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-autoconfigure</artifactId>
      <version>${spring-boot.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.integration</groupId>
      <artifactId>spring-integration-core</artifactId>
      <version>${spring-integration.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>net.javacrumbs.shedlock</groupId>
      <artifactId>shedlock-core</artifactId>
      <version>${shedlock.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <version>1.18.1</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- It describes the properties for IDEs, and claims no annotation. -->
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <proc combine.self="override"/>
          <annotationProcessorPaths>
            <path>
              <groupId>org.springframework.boot</groupId>
              <artifactId>spring-boot-configuration-processor</artifactId>
              <version>${spring-boot.version}</version>
            </path>
          </annotationProcessorPaths>
          <compilerArgs combine.children="append">
            <arg>-Xlint:-processing</arg>
            <arg>-parameters</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
