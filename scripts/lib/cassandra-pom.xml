<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>docflume</groupId>
  <artifactId>cassandra</artifactId>
  <version>0</version>
  <properties>
    <cassandra.version>5.0.9</cassandra.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
      <version>${cassandra.version}</version>
    </dependency>
  </dependencies>
</project>
