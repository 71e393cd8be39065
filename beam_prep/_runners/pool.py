"""Python processes for the executors of one machine: `python -m beam_prep._runners.pool PORT`.

Beam's own pool runs code for anyone on any interface, gives its processes no pipeline options,
and stops them by an id that two executors of one machine can share. This one listens on loopback,
and each of its processes ends when its executor hangs up.
"""

import logging
import os
import signal
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe
from threading import Lock
from typing import Any, NoReturn

from .options import import_beam

READY = "The pool is listening"


def main(port: int) -> None:
    logging.basicConfig(level=logging.WARNING)
    import_beam()
    from apache_beam.runners.worker import sdk_worker_main  # noqa: F401

    from .. import _beam  # noqa: F401

    # Forking spares each process the imports, but is safe only where gRPC has never run.
    orders, theirs = Pipe()
    if os.fork() == 0:
        orders.close()
        _fork_on_order(theirs)
    theirs.close()
    _listen(port, orders)


def _listen(port: int, orders: Connection) -> None:
    import grpc
    from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc

    turn = Lock()

    class Pool(beam_fn_api_pb2_grpc.BeamFnExternalWorkerPoolServicer):
        def StartWorker(self, request: Any, _: Any) -> Any:
            urls = request.control_endpoint.url, request.provision_endpoint.url
            with turn:
                orders.send((request.worker_id, *urls))
            return beam_fn_api_pb2.StartWorkerResponse()

        def StopWorker(self, *_: Any) -> Any:
            return beam_fn_api_pb2.StopWorkerResponse()

    server = grpc.server(ThreadPoolExecutor(), options=[("grpc.so_reuseport", 0)])
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(Pool(), server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    print(READY, flush=True)
    server.wait_for_termination()


def _fork_on_order(orders: Connection) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    while True:
        try:
            order = orders.recv()
        except EOFError:
            os._exit(0)
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            try:
                _work(*order)
            except BaseException:
                traceback.print_exc()
            os._exit(0)


def _work(worker_id: str, control_url: str, provision_url: str) -> None:
    import grpc
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.runners.worker.sdk_worker import SdkHarness

    print(f"Process {os.getpid()} works for the executor at {control_url}", flush=True)
    FileSystems.set_options(_job_options(worker_id, provision_url))
    try:
        SdkHarness(control_url, worker_id=worker_id, state_cache_size=100 << 20).run()
    except grpc.RpcError:
        print(f"Process {os.getpid()} ends, as its executor is gone", flush=True)


def _job_options(worker_id: str, provision_url: str) -> Any:
    import grpc
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc

    with grpc.insecure_channel(provision_url) as channel:
        answer = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel).GetProvisionInfo(
            beam_provision_api_pb2.GetProvisionInfoRequest(), metadata=[("worker_id", worker_id)]
        )
    named = {
        urn.removeprefix("beam:option:").removesuffix(":v1"): value
        for urn, value in answer.info.pipeline_options.items()
    }
    # The rest are in Java's forms, and say nothing about storage.
    storage = ("aws_", "s3_", "hdfs_", "azure_", "blob_")
    kept = {name: value for name, value in named.items() if name.startswith(storage)}
    # Our own bucket settings travel among the experiments.
    return PipelineOptions([], experiments=list(named.get("experiments") or ()), **kept)


if __name__ == "__main__":
    main(int(sys.argv[1]))
