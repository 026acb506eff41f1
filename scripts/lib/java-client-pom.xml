<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>docflume</groupId>
  <artifactId>java-client</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>net.ravendb</groupId>
      <artifactId>ravendb</artifactId>
      <version>6.0.2</version>
    </dependency>
  </dependencies>
</project>
