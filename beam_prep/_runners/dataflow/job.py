"""A job on the Dataflow service: following it to its end, and cancelling it.

Beam's own follower stops at the first 429, and then reports a failure while the job runs on.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from apache_beam.internal.gcp.auth import get_service_credentials
from apache_beam.options.pipeline_options import GoogleCloudOptions
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import dataflow

from ..._errors import BeamPrepError, RunError
from ..._storage.cloud.retrying import TRANSIENT_STATUSES, Fault, Retrier
from ..failures import explain

SERVICE_ERRORS = GoogleAPIError, GoogleAuthError, OSError

_POLL_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 60
_REQUEST_SECONDS = 30
_REFUSED_POLLS = 10
_POLLS_FOR_A_CAUSE = 10  # A failed job's error can come half a minute after its state.
_CANCEL_SECONDS = 20
_LOOK_UP_SECONDS = 120
_ENDED = {"DONE", "FAILED", "CANCELLED", "UPDATED", "DRAINED"}


class Service:
    """The jobs of one project and region, at the endpoint that Beam would use."""

    def __init__(self, options: Any, project: str, region: str) -> None:
        self.project, self.region = project, region
        cloud = options.view_as(GoogleCloudOptions)
        found = None if cloud.no_auth else get_service_credentials(options)
        connection = {
            "credentials": found.get_google_auth_credentials() if found else AnonymousCredentials()
        }
        if endpoint := cloud.dataflow_endpoint:
            host = re.sub("^https?://", "", endpoint).rstrip("/")
            connection["client_options"] = {"api_endpoint": host}
        self.jobs = dataflow.JobsV1Beta3Client(**connection)
        self.messages = dataflow.MessagesV1Beta3Client(**connection)

    def ask(self, method: Any, **request: Any) -> Any:
        request |= {"project_id": self.project, "location": self.region}
        return method(request, timeout=_REQUEST_SECONDS)

    def active_job(self, name: str) -> "DataflowJob | None":
        def find() -> DataflowJob | None:
            jobs = self.ask(self.jobs.list_jobs, filter=dataflow.ListJobsRequest.Filter.ACTIVE)
            return next((DataflowJob(self, job.id) for job in jobs if job.name == name), None)

        return Retrier(_classify, _LOOK_UP_SECONDS).call(find)


class DataflowJob:
    def __init__(self, service: Service, job_id: str) -> None:
        self._service, self.id = service, job_id
        self.has_ended = False
        """Only the service's word makes it so."""
        self._errors: list[str] = []
        self._shown: set[str] = set()
        self._latest: Any = None

    @property
    def console(self) -> str:
        region, project = self._service.region, self._service.project
        return (
            f"https://console.cloud.google.com/dataflow/jobs/{region}/{self.id}?project={project}"
        )

    @property
    def cancel_command(self) -> str:
        region, project = self._service.region, self._service.project
        return f"gcloud dataflow jobs cancel {self.id} --project={project} --region={region}"

    def follow(self, tick: Callable[[], None]) -> None:
        """Return when the job is done. Whatever interrupts this cancels the job."""
        try:
            _say(f"Submitted as job {self.id}: {self.console}")
            state = self._await_end(tick)
        except _OutOfSight as refusal:
            raise RunError(
                f"Dataflow no longer tells about job {self.id} ({refusal}), which may still be "
                f"running; see {self.console}, or stop it with `{self.cancel_command}`"
            ) from None
        except BaseException:
            self._cancel()  # Or it would go on writing, and costing.
            raise
        if state != "DONE":
            raise self._failure(state)

    def _await_end(self, tick: Callable[[], None]) -> str:
        pause, refusals = _POLL_SECONDS, 0
        while True:
            try:
                state = self._state()
                pause, refusals = _POLL_SECONDS, 0
                self._read_messages()
                if self.has_ended:
                    return state
            except SERVICE_ERRORS as error:
                if _classify(error) is Fault.LASTING:
                    refusals += 1
                if refusals == _REFUSED_POLLS:
                    raise _OutOfSight(describe(error)) from None
                if pause == _POLL_SECONDS:
                    _say(f"Cannot get the job's state ({describe(error)}); still following it")
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            _pass_time(pause, tick)

    def _state(self) -> str:
        job = self._service.ask(self._service.jobs.get_job, job_id=self.id)
        state = str(getattr(job.current_state, "name", "UNKNOWN")).removeprefix("JOB_STATE_")
        self.has_ended = state in _ENDED
        return state

    def _read_messages(self) -> None:
        """Show each new warning and error once. Those that cannot be had now come next time."""
        importance = dataflow.JobMessageImportance
        with suppress(*SERVICE_ERRORS):
            for message in self._service.ask(
                self._service.messages.list_job_messages,
                job_id=self.id,
                minimum_importance=importance.JOB_MESSAGE_WARNING,
                start_time=self._latest,
            ):
                self._latest, text = message.time, message.message_text
                is_error = message.message_importance == importance.JOB_MESSAGE_ERROR
                if is_error and text not in self._errors:
                    self._errors.append(text)
                line = f"Dataflow {'error' if is_error else 'warning'}: {_cause(text)}"
                if line not in self._shown:
                    self._shown.add(line)
                    _say(line)

    def _failure(self, state: str) -> BeamPrepError:
        if state != "FAILED":
            return RunError(
                f"job {self.id} was {state.lower()} on Dataflow; run the same command again to "
                f"resume, or see {self.console}"
            )
        for _ in range(_POLLS_FOR_A_CAUSE):
            if self._errors:
                break
            sleep(_POLL_SECONDS)
            self._read_messages()
        # The last error is often only the service's count of attempts, and a traceback says more.
        telling = [text for text in self._errors if "Traceback" in text] or self._errors
        cause = _cause(telling[-1]) if telling else RunError("the service gave no cause")
        return type(cause)(f"{cause}\nJob {self.id} failed on Dataflow: {self.console}")

    def _cancel(self) -> None:
        def request() -> None:
            self._state()
            if not self.has_ended:
                cancelled = dataflow.Job(requested_state=dataflow.JobState.JOB_STATE_CANCELLED)
                self._service.ask(self._service.jobs.update_job, job_id=self.id, job=cancelled)

        try:
            Retrier(_classify, _CANCEL_SECONDS).call(request)
        except (*SERVICE_ERRORS, KeyboardInterrupt) as error:
            _say(
                f"Job {self.id} was not cancelled ({describe(error)}). It is still running, and "
                f"billed; stop it with `{self.cancel_command}`"
            )
        else:
            _say(f"Job {self.id} {'has ended' if self.has_ended else 'is being cancelled'}")


class _OutOfSight(Exception):
    """The service keeps refusing to tell the job's state."""


def describe(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _classify(error: Exception) -> Fault:
    if isinstance(error, GoogleAPICallError):
        return Fault.TRANSIENT if error.code in TRANSIENT_STATUSES else Fault.LASTING
    return Fault.TRANSIENT if isinstance(error, SERVICE_ERRORS) else Fault.LASTING


def _cause(message: str) -> BeamPrepError:
    return explain(message) if "Traceback" in message else RunError(" ".join(message.split()))


def _pass_time(seconds: float, tick: Callable[[], None]) -> None:
    end = monotonic() + seconds
    while (left := end - monotonic()) > 0:
        tick()
        sleep(min(left, 1))


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
