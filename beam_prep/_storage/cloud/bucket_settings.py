"""What a user can set about buckets, beyond the vendors' own settings.

They are environment variables, so that readers without Beam have them too. A cluster's workers do
not inherit those, and get them among the job's experiments.
"""

import os
from typing import Any, NamedTuple

from ..._errors import UsageError

FAST = "BEAM_PREP_FAST_BUCKETS"
RETRY_SECONDS = "BEAM_PREP_RETRY_SECONDS"
S3_LISTS_IN_ORDER = "BEAM_PREP_S3_LISTS_IN_ORDER"
S3_REQUESTER_PAYS = "BEAM_PREP_S3_REQUESTER_PAYS"
GCS_BILLING_PROJECT = "BEAM_PREP_GCS_BILLING_PROJECT"
_NAMES = FAST, RETRY_SECONDS, S3_LISTS_IN_ORDER, S3_REQUESTER_PAYS, GCS_BILLING_PROJECT


class BucketSettings(NamedTuple):
    is_fast: bool
    """Whether to use our own GET, and to list several ranges of keys at once."""
    retry_seconds: int
    s3_lists_in_order: bool
    s3_requester_pays: bool
    gcs_billing_project: str | None


def bucket_settings(beam_options: Any) -> BucketSettings:
    given = _in_environment()
    if beam_options is not None:
        from apache_beam.options.pipeline_options import DebugOptions

        experiments = beam_options.view_as(DebugOptions).experiments or ()
        given |= dict(one.split("=", 1) for one in experiments if "=" in one)
    seconds = given.get(RETRY_SECONDS, "300")
    if not seconds.isdecimal():
        raise UsageError(f"{RETRY_SECONDS} must be a whole number of seconds, got {seconds!r}")
    return BucketSettings(
        _switch(FAST, given.get(FAST, "1")),
        int(seconds),
        _switch(S3_LISTS_IN_ORDER, given.get(S3_LISTS_IN_ORDER, "0")),
        _switch(S3_REQUESTER_PAYS, given.get(S3_REQUESTER_PAYS, "0")),
        given.get(GCS_BILLING_PROJECT),
    )


def as_experiments() -> list[str]:
    return [f"{name}={value}" for name, value in _in_environment().items()]


def _in_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _NAMES if os.environ.get(name)}


def _switch(name: str, value: str) -> bool:
    if value not in ("0", "1"):
        raise UsageError(f"{name} must be 0 or 1, got {value!r}")
    return value == "1"
