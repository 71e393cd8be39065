"""All that we change in Beam's FnApiRunner: how it starts and feeds workers, and where it listens.

Only the driver process imports this, so the changes reach no one else's pipeline. Setting an
attribute that Beam has renamed would do nothing, so each one is first checked to be there.
"""

import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import DirectOptions, TypeOptions
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.runners.portability.fn_api_runner.execution import GroupingBuffer
from apache_beam.runners.portability.fn_api_runner.fn_runner import BundleManager
from apache_beam.runners.worker import data_plane
from apache_beam.runners.worker.sdk_worker import SdkHarness
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from ..._errors import RunError

_LOOPBACK = "127.0.0.1"
# What is replaced or overridden below, with the number of arguments if it is a method.
PATCHED: list[tuple[Any, str, int | None]] = [
    (worker_handlers, "grpc", None),
    (worker_handlers.GrpcWorkerHandler, "host_from_worker", 1),
    (worker_handlers.GrpcWorkerHandler, "start_worker", 1),
    (worker_handlers.WorkerHandlerManager, "close_all", 1),
    (GroupingBuffer, "partition", 2),
    (BundleManager, "_send_input_to_worker", 4),
    (data_plane, "_DEFAULT_SEND_QUEUE_MAX_BYTES", None),
    (data_plane, "_DEFAULT_SIZE_FLUSH_THRESHOLD", None),
    (SdkHarness, "_execute", 3),
]


def check_patched_names() -> None:
    for owner, name, arguments in PATCHED:
        target = getattr(owner, name, None)
        if target is None or (arguments and len(inspect.signature(target).parameters) != arguments):
            raise RunError(
                f"the local runner does not fit Beam {beam.__version__}, which has changed "
                f"{owner.__name__}.{name}; install a version that beam-prep's requirements allow"
            )


def run(build: Callable[[beam.Pipeline], None], options: Any, workers: list[Connection]) -> None:
    """Run a pipeline on processes that are waiting in `serve`."""
    check_patched_names()
    idle = list(workers)

    class ForkedWorker(worker_handlers.GrpcWorkerHandler):
        def __init__(self, _: bytes, *handles: Any) -> None:
            super().__init__(*handles)

        def host_from_worker(self) -> str:
            return _LOOPBACK

        def start_worker(self) -> None:
            idle.pop().send((self.control_address, self.worker_id))

    worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)(
        ForkedWorker
    )
    # The process ends with the run, so a polite shutdown would only cost time.
    worker_handlers.WorkerHandlerManager.close_all = lambda _: None
    _listen_on_loopback_only()
    _send_one_group_at_a_time()
    options.view_as(DirectOptions).direct_num_workers = len(workers)
    options.view_as(TypeOptions).disable_beartype = True
    environment = SubprocessSDKEnvironment.from_command_string("forked")
    pipeline = beam.Pipeline(FnApiRunner(default_environment=environment), options)
    # Beam asks for a view at every step, and builds an argument parser each time.
    vars(pipeline._options)["view_as"] = cache(pipeline._options.view_as)
    build(pipeline)
    pipeline.run()


def _listen_on_loopback_only() -> None:
    """Beam binds every interface, and whoever can connect can run code in the job."""
    make_server = grpc.server

    def confined_server(*arguments: Any, **keywords: Any) -> Any:
        server = make_server(*arguments, **keywords)
        bind = server.add_insecure_port
        server.add_insecure_port = lambda address: bind(f"{_LOOPBACK}:{address.rpartition(':')[2]}")
        return server

    grpc.server = confined_server


def _send_one_group_at_a_time() -> None:
    """Beam sends a worker its share of a shuffle as one message, which grows with the dataset."""
    partition = GroupingBuffer.partition

    def deal_groups(buffer: Any, workers: int) -> list[list[bytes]]:
        # Encoded all at once, the groups would be held three times over.
        table, encoded = buffer._table, buffer._grouped_output or []
        for key in list(table):
            buffer._table, buffer._grouped_output = {key: table.pop(key)}, None
            encoded += partition(buffer, 1)
        buffer._grouped_output = encoded
        groups = [group for [group] in encoded]
        return [groups[first::workers] for first in range(workers)]

    def send(manager: Any, bundle: str, transform: str, groups: list[bytes] | None) -> None:
        stream = manager._worker_handler.data_conn.output_stream(bundle, transform)
        # A bundle starts only when this has returned, and until then a full queue cannot drain.
        threading.Thread(target=_feed, args=[stream, groups or []], daemon=True).start()

    GroupingBuffer.partition = deal_groups
    BundleManager._send_input_to_worker = send
    data_plane._DEFAULT_SEND_QUEUE_MAX_BYTES = 8 << 20  # What is queued is a second copy.
    data_plane._DEFAULT_SIZE_FLUSH_THRESHOLD = 1 << 20  # Small groups are joined up to this size.


def _feed(stream: Any, groups: list[bytes]) -> None:
    try:
        for group in groups:
            stream.write(group)
            stream.flush()
        stream.close()
    except MemoryError:
        os._exit(1)  # The worker would wait for ever. Our caller reports a lack of memory.


def serve(driver: Connection) -> NoReturn:
    """Be a worker until the driver kills this process, or is gone itself."""

    def fail() -> NoReturn:
        try:
            driver.send(traceback.format_exc())
        finally:
            os._exit(1)

    def leave_with_driver() -> NoReturn:
        driver.poll(None)
        os._exit(1)

    class Harness(SdkHarness):
        def _execute(self, task: Callable[[], Any], request: Any) -> None:
            # Beam would report the failure only when every other worker has finished its share.
            try:
                response = task()
            except BaseException:
                fail()
            sys.stdout.flush()
            super()._execute(lambda: response, request)

    try:
        address, worker_id = driver.recv()
        threading.Thread(target=leave_with_driver, daemon=True).start()
        Harness(address, worker_id=worker_id).run()
    finally:
        fail()
