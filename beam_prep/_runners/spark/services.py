"""A helper process that serves on a loopback port for as long as one job runs."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..._errors import RunError

# When our end of its input closes, even because we were killed, its whole group is stopped.
_TIED_TO_INPUT = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@"'
_START_SECONDS = 300
_STOP_SECONDS = 15


class Service:
    def __init__(
        self, name: str, command: Sequence[object], port: int, environment: Mapping[str, str]
    ) -> None:
        self._name, self.port = name, port
        handle, self.log = tempfile.mkstemp(prefix="beam_prep-", suffix=".log")
        self._process = subprocess.Popen(
            ["sh", "-c", _TIED_TO_INPUT, "sh", *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=handle,
            stderr=handle,
            env=environment,
            start_new_session=True,
        )
        os.close(handle)

    def await_port(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("localhost", self.port), 1):
                return
            time.sleep(0.1)
        raise RunError(f"{self._name} did not start: {self._complaint()}")

    def stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=_STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _complaint(self) -> str:
        with open(self.log, encoding="utf-8", errors="replace") as log:
            lines = log.read().strip().splitlines() or ["it said nothing"]
        return next((x for x in reversed(lines) if re.search("Error|Exception", x)), lines[-1])
