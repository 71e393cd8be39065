"""SparkRunner: the job server, which is also Spark's driver, and Python for a local master."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from apache_beam.options.pipeline_options import (
    JobServerOptions,
    PortableOptions,
    SparkRunnerOptions,
)
from apache_beam.runners.portability.spark_runner import SparkJarJobServer
from apache_beam.utils.subprocess_server import pick_port

from ..._errors import RunError, UsageError
from ..._job.job import Job
from ..._pool.cores import usable_cores
from ..local.engine import WORKER_ENVIRONMENT
from ..options import credentials_as_environment
from .services import Service

_LOCAL_MASTER = re.compile(r"local(?:\[(\d+|\*)(?:, *\d+)?\])?")
_POOL = "beam_prep._runners.pool"
_JAR_REMEDY = "`deploy/spark-cluster.sh install` builds one for --spark_job_server_jar"


def check(options: Any, job: Job) -> None:
    spark, portable = options.view_as(SparkRunnerOptions), options.view_as(PortableOptions)
    if not (_local_slots(options) or portable.environment_type or portable.environment_config):
        raise UsageError(
            f"the executors of {spark.spark_master_url} need a Python that has beam_prep; pass "
            "--environment_type and --environment_config, as `deploy/spark-cluster.sh flags` does"
        )
    if _needs_job_server(options):
        java, jar = (
            options.view_as(JobServerOptions).job_server_java_launcher,
            spark.spark_job_server_jar,
        )
        if jar and "://" not in jar and not os.path.isfile(jar):
            raise UsageError(f"there is no job server at {jar}; {_JAR_REMEDY}")
        if not shutil.which(java):
            raise UsageError(f"SparkRunner cannot find `{java}`; install Java 17")


@contextmanager
def prepared(options: Any, job: Job) -> Iterator[None]:
    """Start what the job needs on this machine, and point `options` at it."""
    portable, services = options.view_as(PortableOptions), []
    # Otherwise each stage starts its Python processes anew.
    portable.environment_cache_millis = portable.environment_cache_millis or 600_000
    try:
        with ExitStack() as running:
            if (slots := _local_slots(options)) and not portable.environment_type:
                services.append(_start_pool(options, slots))
                running.callback(services[-1].stop)
            if _needs_job_server(options):
                services.append(_start_job_server(options, running))
                running.callback(services[-1].stop)
            for service in services:
                service.await_port()
            yield
    except RunError as error:
        logs, services = " and ".join(service.log for service in services), []
        raise RunError(f"{error}\nSpark's side is logged in {logs}" if logs else error) from None
    finally:
        for service in services:
            os.remove(service.log)


def _local_slots(options: Any) -> int:
    """0 if the master is a cluster's."""
    local = _LOCAL_MASTER.fullmatch(options.view_as(SparkRunnerOptions).spark_master_url)
    if not local:
        return 0
    return usable_cores() if local[1] == "*" else int(local[1] or 1)


def _needs_job_server(options: Any) -> bool:
    return not (
        options.view_as(PortableOptions).job_endpoint
        or options.view_as(SparkRunnerOptions).spark_submit_uber_jar
    )


def _start_pool(options: Any, slots: int) -> Service:
    """Beam's default would run all Python as threads of this process, on one core."""
    [port], portable = pick_port(None), options.view_as(PortableOptions)
    portable.environment_type, portable.environment_config = "EXTERNAL", f"127.0.0.1:{port}"
    if int(portable.sdk_worker_parallelism) == 1:
        portable.sdk_worker_parallelism = slots
    boot = f"import sys; sys.path[:] = sys.argv[1:]; from {_POOL} import main; main({port})"
    command = [sys.executable, "-P", "-X", "utf8", "-c", boot, *map(os.path.abspath, sys.path)]
    environment = WORKER_ENVIRONMENT | os.environ | credentials_as_environment(options)
    return Service("the pool of Python processes", command, port, environment)


def _start_job_server(options: Any, running: ExitStack) -> Service:
    """Beam would start it too, but hide why it fails, and leave it running if we are killed."""
    server = options.view_as(JobServerOptions)
    if slots := _local_slots(options):
        defaults = [
            f"-Dspark.default.parallelism={4 * slots}",
            "-Dspark.driver.host=127.0.0.1",
            "-Dspark.ui.enabled=false",
        ]
        server.job_server_jvm_properties = [*defaults, *server.job_server_jvm_properties]
    server.artifacts_dir = server.artifacts_dir or running.enter_context(TemporaryDirectory())
    try:
        command, endpoint = SparkJarJobServer(options).subprocess_cmd_and_endpoint()
    except Exception as error:
        raise RunError(f"cannot fetch Spark's job server ({error}); {_JAR_REMEDY}") from None
    options.view_as(PortableOptions).job_endpoint = endpoint
    return Service("Spark's job server", command, int(endpoint.rpartition(":")[2]), os.environ)
