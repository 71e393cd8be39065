"""Whole jobs against buckets that fail at random, with workers killed: `fault_run SEEDS [FIRST]`.

Each seed must end with a clean run's bytes. Even seeds use S3, and odd ones GCS. It needs the
cluster suite's Python, and only loopback:

    scripts/offline.sh .venv-cluster/bin/python -m tests.cluster.fault_run 200
"""

import itertools
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.cluster.servers import ISOLATION, has_only_loopback, users_cloud_variables
from tests.cluster.stand_ins.gcs import Gcs
from tests.cluster.stand_ins.https import FAULTS, Certificate
from tests.cluster.stand_ins.s3 import S3
from tests.support import datasets
from tests.support.running import digests, write

RECIPE = "ssd-test"
OPTIONS = {"shards": 3, "batch_size": 2, "set": {"size": 100}}
KILLED = "killed worker"
_REQUESTS_IN_A_RUN = 50


class Weather:
    """A seed's faults: a share of all requests, one outage, and perhaps a killed worker.

    The seed settles which requests fail. Where the outage and the kill fall also depends on the
    order in which the workers happen to ask.
    """

    def __init__(self, seed):
        draw = random.Random(seed)
        self.seed, self.share = seed, draw.uniform(0.03, 0.3)
        start = draw.randrange(_REQUESTS_IN_A_RUN)
        self.outage, self.outage_fault = range(start, start + 6), draw.choice(FAULTS[:3])
        self.kill_at = draw.randrange(10, _REQUESTS_IN_A_RUN) if seed % 4 < 2 else None
        self.caller = None
        self.dealt, self._asked, self._numbers = Counter(), Counter(), itertools.count()

    def __call__(self, request):
        if request.path == "/token":
            return None
        number, what = next(self._numbers), (request.method, request.path)
        self._asked[what] += 1
        if number == self.kill_at:
            self._kill_a_worker()
        draw = random.Random(f"{self.seed} {what} {self._asked[what]}")
        fault = draw.choice(FAULTS) if draw.random() < self.share else None
        if fault := self.outage_fault if number in self.outage else fault:
            self.dealt[fault] += 1
        return fault

    def _kill_a_worker(self):
        with suppress(psutil.Error):
            drivers = psutil.Process(self.caller.pid).children()
            if workers := [worker for driver in drivers for worker in driver.children()]:
                random.Random(self.seed).choice(workers).kill()
                self.dealt[KILLED] += 1


class FaultRun:
    def __init__(self, folder):
        self._input, self._certificate = datasets.coco(folder / "in", 18), Certificate(folder)
        write(RECIPE, self._input, folder / "clean", **OPTIONS)
        self._clean = digests(folder / "clean")
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(["tests.cluster.forked_job"])

    def run(self, seed):
        """The faults that were dealt. Only a killed worker may make it run the job again."""
        weather = Weather(seed)
        with (Gcs if seed % 2 else S3)(self._certificate) as service:
            service.upload(self._input, "in")
            service.page_size, service.fault = 5, weather
            failure = self._run_job(service, weather)
            if weather.dealt[KILLED] and "killed by SIGKILL" in str(failure):
                failure = self._run_job(service, weather)
            assert failure is None, f"seed {seed}: {failure}"
            assert service.digests("out") == self._clean, f"seed {seed}: the bytes differ"
        return weather.dealt

    def _run_job(self, service, weather):
        ours, theirs = self._processes.Pipe()
        paths = {"input": f"{service.url}/in", "output": f"{service.url}/out"}
        # Pauses scale with this: they start at 10 ms.
        environment = service.environment | {"BEAM_PREP_RETRY_SECONDS": "30"}
        arguments = theirs, environment, RECIPE, OPTIONS | paths
        weather.caller = self._processes.Process(target=_call, args=arguments)
        weather.caller.start()
        theirs.close()
        try:
            return ours.recv() if ours.poll(240) else "the job hangs"
        finally:
            weather.caller.kill()
            weather.caller.join()


def _call(*arguments):
    from tests.cluster.forked_job import run  # It is preloaded there, and too heavy for here.

    run(*arguments)


def main(count, first=0):
    if not has_only_loopback():
        sys.exit(__doc__)
    for name in users_cloud_variables():
        del os.environ[name]
    os.environ.update(ISOLATION)
    dealt, passed, started = Counter(), 0, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        runs = FaultRun(Path(folder))
        for seed in range(first, first + count):
            try:
                dealt += runs.run(seed)
                passed += 1
                print(f"seed {seed}: the same bytes", flush=True)
            except AssertionError as failure:
                print(failure, flush=True)
    print(f"{passed} of {count} gave a clean run's bytes, in {time.monotonic() - started:.0f} s")
    print(", ".join(f"{fault}: {number:,}" for fault, number in sorted(dealt.items())))
    sys.exit(passed < count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
