"""DataflowRunner: refusing what cannot work there, and sending a job with what it needs."""

import hashlib
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions, SetupOptions, WorkerOptions

from ..._errors import RunError, UsageError
from ..._job.job import Job, identity_of, locations_of, output_of
from ..._storage.cloud import bucket
from ..._storage.paths import is_local
from ..options import credential_options
from ..wheel import build_wheel
from .disks import kept_bytes
from .running_job import Note, leave_note, refuse_running_job, remove_note

_DEFAULT_DISK_GB = 25


def check(options: Any, job: Job) -> None:
    cloud = options.view_as(GoogleCloudOptions)
    # Left to itself, Beam would ask gcloud for these, or create a bucket.
    if missing := [
        name for name in ("project", "region", "temp_location") if not getattr(cloud, name)
    ]:
        raise UsageError(f"Dataflow needs {' and '.join(f'--{name}' for name in missing)}")
    for name in ("temp_location", "staging_location"):
        if (path := getattr(cloud, name)) and not re.fullmatch(r"gs://[^/]+/.+", path):
            raise UsageError(f"--{name} must be a folder in a bucket, gs://BUCKET/NAME, not {path}")
    for name, path in _paths(job).items():
        if is_local(path):
            raise UsageError(
                f"--{name} {path} is on this machine, which Dataflow's workers cannot reach; "
                "use a gs:// path"
            )
    if plain := credential_options(options):
        raise UsageError(
            f"Dataflow would show --{plain[0]} to all who can see the job; "
            "keep it in a secret manager, and pass --aws_credentials_secret_manager (Beam 2.78)"
        )
    if cloud.template_location:
        raise UsageError("--template_location is not supported; leave it out to run the job")
    try:
        import_module("apache_beam.runners.dataflow.internal.apiclient")
    except ImportError:
        raise bucket.missing_extra("Dataflow", "gcp") from None


@contextmanager
def prepared(options: Any, job: Job) -> Iterator[None]:
    setup = options.view_as(SetupOptions)
    uses_s3 = any(path.startswith("s3:") for path in _paths(job).values())
    also = ["apache-beam[aws]", "botocore[crt]"] if uses_s3 else []
    if albumentations := identity_of(job)["libraries"].get("albumentations"):
        also.append(f"albumentations=={albumentations}")
    with TemporaryDirectory() as folder:
        # First, as the user's own packages may need it.
        setup.extra_packages = [build_wheel(folder, also), *(setup.extra_packages or ())]
        setup.save_main_session = False  # No step refers to the caller's script.
        yield


def run(options: Any, job: Job, submit: Callable[[], Any], tick: Callable[[], None]) -> None:
    from apache_beam.runners.dataflow.internal.apiclient import DataflowJobAlreadyExistsError
    from google.api_core.exceptions import AlreadyExists

    from .job import SERVICE_ERRORS, DataflowJob, Service, describe

    cloud, output = options.view_as(GoogleCloudOptions), output_of(job)
    _size_disks(options.view_as(WorkerOptions), job)
    _warn_about_workers(options)
    # The service runs one job of a name at a time, which settles a race between two commands.
    digest = hashlib.sha256(output.encode()).hexdigest()
    cloud.job_name = cloud.job_name or f"beam-prep-{digest[:16]}"
    leave_note(output, Note(cloud.project, cloud.region, cloud.job_name))
    try:
        job_id = submit().job_id()
    except (AlreadyExists, DataflowJobAlreadyExistsError):
        refuse_running_job(options, output)
        raise
    except SERVICE_ERRORS as error:
        raise RunError(f"cannot submit the job to Dataflow: {describe(error)}") from error
    submitted = DataflowJob(Service(options, cloud.project, cloud.region), job_id)
    try:
        submitted.follow(tick)
    finally:
        if submitted.has_ended:
            remove_note(output)


def _size_disks(workers: Any, job: Job) -> None:
    if not (kept := math.ceil(kept_bytes(job) / 10**9)):
        return
    needed = _DEFAULT_DISK_GB + kept
    if not workers.disk_size_gb:
        workers.disk_size_gb = needed
    elif workers.disk_size_gb < needed:
        _warn(
            f"each worker may copy or unpack {kept} GB to its disk, which also holds its system; "
            f"--disk_size_gb={workers.disk_size_gb} may be too little, and {needed} would do"
        )


def _warn_about_workers(options: Any) -> None:
    workers = options.view_as(WorkerOptions)
    has_image = (
        workers.sdk_container_image or options.view_as(SetupOptions).prebuild_sdk_container_engine
    )
    if workers.use_public_ips is False and not has_image:
        _warn(
            "with --no_use_public_ips, workers cannot download beam_prep's dependencies unless "
            "their network has a NAT; build deploy/Dockerfile, and pass --sdk_container_image"
        )
    if not (workers.num_workers or workers.autoscaling_algorithm):
        _warn(
            "only references lie ahead of the heavy step, so autoscaling may start too few "
            "workers; for a large job, pass --num_workers=N --autoscaling_algorithm=NONE"
        )


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _paths(job: Job) -> dict[str, str]:
    return locations_of(job) | ({"output": job.output} if job.output else {})
