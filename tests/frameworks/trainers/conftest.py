import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.frameworks.trainers import data
from tests.support import PROJECT


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return data.make(tmp_path_factory.mktemp("trainers"))


@pytest.fixture
def launch(root, tmp_path):
    """Runs one of the scripts beside this file on some ranks, and gives what each reported."""

    def run(script, ranks, *, starts_its_own=False):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        common = os.environ | {
            "PYTHONPATH": str(PROJECT),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(port),
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
        }
        environments = [common]
        if ranks > 1 and not starts_its_own:  # As torchrun would.
            common |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(ranks))
            environments = [common | {"RANK": str(n), "LOCAL_RANK": str(n)} for n in range(ranks)]
        command = [sys.executable, "-P", Path(__file__).with_name(script), root, str(ranks)]
        processes = [subprocess.Popen(command, cwd=tmp_path, env=one) for one in environments]
        try:
            assert [process.wait(300) for process in processes] == [0] * len(processes)
        finally:
            for process in processes:
                process.kill()
        return [json.loads((tmp_path / f"rank{n}.json").read_text()) for n in range(ranks)]

    return run
