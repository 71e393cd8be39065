"""Dataflow's jobs and messages, over gRPC as its client speaks it. It runs nothing."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import grpc
from google.cloud import dataflow

_METHODS = {
    "JobsV1Beta3": ("CreateJob", "GetJob", "UpdateJob", "ListJobs"),
    "MessagesV1Beta3": ("ListJobMessages",),
}
_IMPORTANCE = [f"JOB_MESSAGE_{name}" for name in ("BASIC", "WARNING", "ERROR")]
_ENDED = ("DONE", "FAILED", "CANCELLED")


class Dataflow:
    """Each look at a job takes a step of `script`: a new state, or a function to call.

    `refusals` has, for each method, the status codes that its next calls get.
    """

    def __init__(self, certificate):
        self.jobs, self.messages, self.script = {}, [], ["DONE"]
        self.refusals = defaultdict(list)
        self._server = grpc.server(ThreadPoolExecutor(1))
        for service, methods in _METHODS.items():
            handlers = {name: self._handler(name) for name in methods}
            self._server.add_generic_rpc_handlers(
                [
                    grpc.method_handlers_generic_handler(
                        f"google.dataflow.v1beta3.{service}", handlers
                    )
                ]
            )
        pair = certificate.key.read_bytes(), certificate.path.read_bytes()
        # Beam takes no port in an endpoint. In the tests' own namespace, this one is free.
        self._server.add_secure_port("127.0.0.1:443", grpc.ssl_server_credentials([pair]))
        self.endpoint = "https://127.0.0.1"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()

    def say(self, importance, text):
        self.messages.append(
            dataflow.JobMessage(
                time=datetime.now(UTC),
                message_text=text,
                message_importance=f"JOB_MESSAGE_{importance}",
            )
        )

    def states(self):
        return [job.current_state.name.removeprefix("JOB_STATE_") for job in self.jobs.values()]

    def _handler(self, name):
        def handle(request, context):
            if (
                not dict(context.invocation_metadata())
                .get("authorization", "")
                .startswith("Bearer ")
            ):
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "no token")
            if self.refusals[name]:
                context.abort(grpc.StatusCode[self.refusals[name].pop(0)], "refused")
            return getattr(self, name)(request)

        return grpc.unary_unary_rpc_method_handler(
            handle,
            getattr(dataflow, f"{name}Request").deserialize,
            lambda answer: type(answer).serialize(answer),
        )

    def _active(self):
        jobs = zip(self.jobs.values(), self.states(), strict=True)
        return [job for job, state in jobs if state not in _ENDED]

    def CreateJob(self, request):
        job = request.job
        if namesake := next((one for one in self._active() if one.name == job.name), None):
            return namesake
        job.id, job.current_state = f"job-{len(self.jobs) + 1}", "JOB_STATE_PENDING"
        self.jobs[job.id] = job
        return job

    def GetJob(self, request):
        job = self.jobs[request.job_id]
        step = self.script.pop(0) if self.script else None
        if callable(step):
            step()
        elif step:
            job.current_state = f"JOB_STATE_{step}"
        return job

    def UpdateJob(self, request):
        job = self.jobs[request.job_id]
        job.current_state = request.job.requested_state
        return job

    def ListJobs(self, request):
        assert request.filter == dataflow.ListJobsRequest.Filter.ACTIVE
        return dataflow.ListJobsResponse(jobs=self._active())

    def ListJobMessages(self, request):
        least = _IMPORTANCE.index(request.minimum_importance.name)
        found = [
            one
            for one in self.messages
            if _IMPORTANCE.index(one.message_importance.name) >= least
            and (not request.start_time or one.time >= request.start_time)
        ]
        start = int(request.page_token or 0)
        token = str(start + 2) if start + 2 < len(found) else ""
        return dataflow.ListJobMessagesResponse(
            job_messages=found[start : start + 2], next_page_token=token
        )
