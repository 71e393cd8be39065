#!/usr/bin/env bash
# A standalone Spark cluster for Beam's Python SDK: one machine, loopback, no Docker.
#
#   spark-cluster.sh install       fetch Spark and Beam's Spark runner (needs java, mvn, pip)
#   spark-cluster.sh start         start a master, the workers and a pool of Python processes
#   spark-cluster.sh flags         print Beam's flags for that cluster, one a line
#   spark-cluster.sh flags local   the same for a local[N] master, which needs no `start`
#   spark-cluster.sh stop          stop what `start` started
#
# On a cluster of your own, run `install` at the same path on every machine, start_master
# on one, and start_worker and start_pool on the others, with HOST set to each machine's
# address. The pools stay on loopback. Every machine needs the same Python environment.
set -euo pipefail

STATE=${SPARK_CLUSTER_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/beam-prep/spark}
PYTHON=${PYTHON:-python}                  # runs the pipeline's code, so it needs beam_prep
WORKERS=${SPARK_CLUSTER_WORKERS:-2}
CORES=${SPARK_CLUSTER_CORES:-1}           # of each worker
MEMORY=${SPARK_CLUSTER_MEMORY:-1g}        # of each executor's JVM; Python's is on top
MASTER_PORT=${SPARK_CLUSTER_PORT:-7077}
POOL_PORT=${SPARK_CLUSTER_POOL_PORT:-7079}
SPARK_VERSION=3.5.10
HOST=127.0.0.1
MASTER=spark://$HOST:$MASTER_PORT

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
[[ $STATE == /* ]] || STATE=$PWD/$STATE
export SPARK_HOME=$STATE/python/pyspark SPARK_LOCAL_IP=$HOST SPARK_LOCAL_DIRS=$STATE/scratch

die() { echo "spark-cluster: $*" >&2; exit 1; }
need_install() { [[ -f $STATE/job-server.jar ]] || die "nothing in $STATE; run: $0 install"; }

install() {
  local wanted
  wanted="$SPARK_VERSION $(cksum <"$HERE/pom.xml")"
  [[ -f $STATE/job-server.jar && -d $SPARK_HOME && $(<"$STATE/installed") == "$wanted" ]] && return
  mkdir -p "$STATE"
  rm -rf "$STATE/job-server.jar" "$STATE/python" "$STATE/beam"

  # The pyspark package holds a whole Spark; its Python half goes unused.
  mkdir "$STATE/python"
  local present
  present=$("$PYTHON" -c "import pyspark as p; assert p.__version__ == '$SPARK_VERSION'
print(p.__path__[0])" 2>/dev/null) || true
  if [[ $present ]]; then
    ln -s "$present" "$SPARK_HOME"
  else
    "$PYTHON" -m pip install --quiet --no-deps --no-compile --target "$STATE/python" \
      "pyspark==$SPARK_VERSION"
  fi
  mvn --batch-mode --quiet --file "$HERE/pom.xml" dependency:copy-dependencies \
    -DincludeScope=runtime -DexcludeGroupIds=org.apache.spark,org.scala-lang \
    -DoutputDirectory="$STATE/beam"

  # SparkRunner starts its job server with `java -jar`, so give it a jar that holds only a
  # class path. Spark's jars win, except its Guava, which is too old for Beam.
  (
    cd "$STATE"
    {
      echo "Main-Class: org.apache.beam.runners.spark.SparkJobServerDriver"
      echo "Class-Path: "
      printf '  %s\n' beam/guava-*.jar python/pyspark/jars/*.jar beam/*.jar
    } >manifest.txt
    echo "$wanted" >installed
    jar --create --file job-server.jar --manifest manifest.txt
  )
}

# daemon NAME COMMAND...: in a process group of its own, so that `stop` reaches its children.
daemon() {
  local name=$1
  shift
  set -m
  "$@" </dev/null >"$STATE/logs/$name.log" 2>&1 &
  set +m
  echo $! >"$STATE/run/$name.pid"
}

# await NAME TEXT: until that daemon has logged the text.
await() {
  local log=$STATE/logs/$1.log deadline=$((SECONDS + 120))
  until grep -qs "$2" "$log"; do
    if ((SECONDS > deadline)) || ! kill -0 "$(<"$STATE/run/$1.pid")" 2>/dev/null; then
      tail -n 20 "$log" >&2
      stop
      die "$1 did not start; see $log"
    fi
    sleep 0.2
  done
}

start_master() {
  daemon master "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.master.Master \
    --host "$HOST" --port "$MASTER_PORT" --webui-port 0
}

start_worker() {
  daemon "$1" "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.worker.Worker \
    --host "$HOST" --webui-port 0 --cores "$CORES" --memory "$MEMORY" \
    --work-dir "$STATE/work/$1" "$MASTER"
}

# Executors ask the pool for Python processes, which inherit its environment, credentials too.
# With a process on each core, a library's own threads would only get in the way.
start_pool() {
  OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 RAYON_NUM_THREADS=1 \
    daemon pool "$PYTHON" -P -X utf8 -m beam_prep._runners.pool "$POOL_PORT"
}

start() {
  need_install
  compgen -G "$STATE/run/*.pid" >/dev/null && die "already started; run: $0 stop"
  rm -rf "$STATE/logs" "$STATE/work"
  mkdir -p "$STATE/run" "$STATE/logs"
  # Spark would move to the next port if the master's is taken, and the workers would not.
  SPARK_MASTER_OPTS="-Dspark.port.maxRetries=0 ${SPARK_MASTER_OPTS:-}" start_master
  start_pool
  await master "I have been elected leader"
  local i
  for ((i = 1; i <= WORKERS; i++)); do start_worker "worker-$i"; done
  for ((i = 1; i <= WORKERS; i++)); do await "worker-$i" "Successfully registered"; done
  await pool "The pool is listening"
  echo "$MASTER is up with $WORKERS workers; logs are in $STATE/logs" >&2
}

stop() {
  local file group tries
  for file in "$STATE"/run/{worker-*,pool,master}.pid; do
    [[ -f $file ]] || continue
    group=$(<"$file")
    kill -TERM -- "-$group" 2>/dev/null || true
    for ((tries = 0; tries < 50; tries++)); do
      kill -0 -- "-$group" 2>/dev/null || break
      sleep 0.1
    done
    kill -KILL -- "-$group" 2>/dev/null || true
    rm "$file"
  done
  rm -rf "$STATE/scratch"
}

flags() {
  need_install
  local slots=$((WORKERS * CORES))
  printf '%s\n' --runner=SparkRunner "--spark_job_server_jar=$STATE/job-server.jar"
  if [[ ${1:-} == local ]]; then
    echo "--spark_master_url=local[$slots]"
    return
  fi
  printf '%s\n' "--spark_master_url=$MASTER" "--sdk_worker_parallelism=$CORES" \
    --environment_type=EXTERNAL "--environment_config=127.0.0.1:$POOL_PORT"
  # The job server is Spark's driver. Left alone, it takes the number of partitions from
  # the executors that have registered when the job is translated, which may be none.
  printf -- '--job_server_jvm_properties=-D%s\n' \
    "spark.default.parallelism=$((4 * slots))" \
    "spark.executor.memory=$MEMORY" \
    "spark.executor.extraClassPath=$STATE/job-server.jar" \
    "spark.driver.host=$HOST" \
    spark.ui.enabled=false
}

case ${1:-} in
  install | start | stop | flags) "$@" ;;
  *) sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2; exit 2 ;;
esac
