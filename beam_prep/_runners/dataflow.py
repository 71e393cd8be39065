"""DataflowRunner: refusing what cannot work there, and sending this package along."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions, SetupOptions

from .._errors import UsageError
from .._job.job import Job, identity_of, locations_of
from .._storage.bucket import missing_extra
from .._storage.paths import is_local
from .options import credential_options
from .wheel import build_wheel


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
            "keep it in a secret manager, and pass --aws_credentials_secret_manager"
        )
    if cloud.template_location:
        raise UsageError("--template_location is not supported; leave it out to run the job")
    try:
        import_module("apache_beam.runners.dataflow.internal.apiclient")
    except ImportError:
        raise missing_extra("Dataflow", "gcp") from None


@contextmanager
def prepared(options: Any, job: Job) -> Iterator[None]:
    setup = options.view_as(SetupOptions)
    also = ["apache-beam[aws]"] if any(p.startswith("s3:") for p in _paths(job).values()) else []
    if albumentations := identity_of(job)["libraries"].get("albumentations"):
        also.append(f"albumentations=={albumentations}")
    with TemporaryDirectory() as folder:
        # First, as the user's own packages may need it.
        setup.extra_packages = [build_wheel(folder, also), *(setup.extra_packages or ())]
        setup.save_main_session = False  # No step refers to the caller's script.
        yield


def _paths(job: Job) -> dict[str, str]:
    return locations_of(job) | ({"output": job.output} if job.output else {})
