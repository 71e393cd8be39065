"""`beam_prep.run` with two workers, less the seconds of imports: a fork server preloads this."""

import os
import signal
import sys
from types import SimpleNamespace

from beam_prep._runners.local import driver, engine

driver._import_beam_without_connectors()

import beam_prep._beam.graphs  # noqa: E402
import beam_prep._runners.local.fn_api  # noqa: E402
import beam_prep._runners.progress  # noqa: E402
from beam_prep._errors import BeamPrepError  # noqa: E402
from beam_prep._storage.cloud import bucket, gcs, s3  # noqa: E402, F401

bucket.PART = gcs.PART = 256 << 10  # So that small shards go up in several parts.


class ForkedDriver:
    """In place of the `Popen` that starts the local runner's driver."""

    def __init__(self, _, stdin, pass_fds, **__):
        [report] = pass_fds
        if (pid := os.fork()) == 0:
            os.dup2(stdin, 0)
            os.closerange(3, report)
            os.closerange(report + 1, 256)
            sys.stdin = open(0)  # noqa: SIM115
            driver._import_beam_without_connectors = lambda: None
            driver.main(report)
        self._pid = pid

    def kill(self):
        os.kill(self._pid, signal.SIGKILL)

    def wait(self):
        if self._pid:
            os.waitpid(self._pid, 0)
        self._pid = None


def run(report, environment, recipe, options):
    """Sends back the error's message, or None."""
    os.environ.update(environment)
    engine.subprocess = SimpleNamespace(Popen=ForkedDriver)
    try:
        beam_prep.run(recipe, workers=2, **options)
    except BeamPrepError as error:
        report.send(str(error))
    else:
        report.send(None)
