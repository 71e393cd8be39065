import os
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.running import COMMAND, digests, write

SHARDS = 12
# The operation lets a test hold the run at a known sample, and logs which samples are worked on.
GATE = """
import os, pathlib, time


def gate(sample, rng):
    if "GATE" in os.environ:
        folder = pathlib.Path(os.environ["GATE"])
        with open(folder / "seen", "a") as seen:
            seen.write(".")
        while (folder / "seen").stat().st_size > int(os.environ["GATE_AFTER"]):
            if (folder / "open").exists():
                break
            time.sleep(0.02)
    return sample
"""
RECIPE = f"""
defaults: {{batch_size: 2, epochs: 6, shards: {SHARDS}, shuffle: true}}
operations: [gate_step:gate, random_flip, resize: {{size: 64}}]
arrangement: {{paddle_ssd: {{mode: train}}}}
"""


class Scene:
    """A job of 48 samples in 12 shards, and what an unbroken run of it writes."""

    def __init__(self, folder, dataset):
        self.folder, self.output, self.recipe = folder, folder / "out", folder / "recipe.yaml"
        self.input = shutil.copytree(dataset, folder / "in")
        (folder / "gate_step.py").write_text(GATE)
        self.recipe.write_text(RECIPE)
        self._started = []

    def unbroken(self, **options):
        write(self.recipe, self.input, self.folder / "unbroken", overwrite=True, **options)
        return digests(self.folder / "unbroken")

    def start(self, *flags, hold_after=10**9, prefix=()):
        (self.folder / "seen").write_text("")
        arguments = (
            "run",
            self.recipe,
            "--input",
            self.input,
            "--output",
            self.output,
            "--workers",
            2,
            *flags,
        )
        process = subprocess.Popen(
            [*prefix, *COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"GATE": str(self.folder), "GATE_AFTER": str(hold_after)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def hold(self, after, *flags):
        """Start a run and wait until it is stuck. Returns it, its driver and its workers."""
        process = self.start(*flags, hold_after=after)
        self.wait_for(lambda: self.samples_seen() > after or process.poll() is not None)
        assert process.poll() is None, process.stdout.read()
        [driver] = psutil.Process(process.pid).children()
        return process, driver, driver.children()

    def run(self, *flags, status=0):
        return self.finish(self.start(*flags), status)

    def finish(self, process, status):
        said = process.communicate(timeout=60)[0]
        assert process.returncode == status and "Traceback" not in said, said
        return said

    def samples_seen(self):
        return (self.folder / "seen").stat().st_size

    def finished_shards(self):
        return len(list(self.output.glob(".beam_prep/receipts/*")))

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def clean_up(self):
        for process in self._started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
            process.communicate()


@pytest.fixture
def scene(made, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    scene = Scene(tmp_path, made.coco)
    yield scene
    scene.clean_up()


@pytest.fixture
def with_own_mounts():
    """Makes the prefix that runs a script in a mount namespace, with the command as `"$@"`."""
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace, to make a small or read-only file system")
    return lambda script: ["unshare", "-rm", "sh", "-c", script, "sh"]
