<?xml version="1.0" encoding="UTF-8"?>
<!-- The libraries of Beam's Spark job server, for spark-cluster.sh.
     Spark and Hadoop are left out: the job server must load the cluster's own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>beam_prep</groupId>
  <artifactId>spark-job-server</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <beam.version>2.77.0</beam.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-spark-3</artifactId>
      <version>${beam.version}</version>
    </dependency>
  </dependencies>
</project>
