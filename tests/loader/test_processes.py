"""The workers: how far they run ahead, what they hand over, and how they end."""

import io
import os
import signal
import subprocess
import sys
import time
from itertools import islice

import psutil
import pytest
import yaml

from beam_prep import DataError, RunError, load
from beam_prep._pool import cores
from beam_prep._pool.workers import InProcess
from tests.support import PROJECT, datasets
from tests.support.comparing import assert_equal


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return datasets.class_folders(tmp_path_factory.mktemp("folder"), 40)


def recipe_with(folder, *operations):
    """Its images are large enough to stay in shared memory."""
    own = [{f"tests.loader.operations:{name}": given} for name, given in operations]
    document = {"operations": [*own, {"resize": {"size": 96}}], "arrangement": "image_only"}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(document))
    return folder / "recipe.yaml"


def workers_of(process):
    return [child for child in process.children() if "_pool" in " ".join(child.cmdline())]


def held():
    """This process's children, and its open files."""
    process = psutil.Process()
    return {child.pid for child in process.children()}, process.num_fds()


def test_kept_batches_stay_valid_and_hold_few_files(folder, tmp_path):
    recipe, (_, files) = recipe_with(tmp_path), held()
    expected = list(load(recipe, input=folder, workers=0))
    with load(recipe, input=folder, workers=1) as loader:
        kept = [batch["image"][0, 1:] for batch in loader]
        assert held()[1] <= files + 16
        assert_equal([batch["key"] for batch in loader], [batch["key"] for batch in expected])
    assert_equal(kept, [batch["image"][0, 1:] for batch in expected])
    assert all(image.flags.writeable for image in kept)


def test_a_batch_that_a_fork_holds_is_not_overwritten(folder, tmp_path):
    with load(recipe_with(tmp_path), input=folder, workers=1) as loader:
        batches, (theirs, ours) = iter(loader), os.pipe()
        image = next(batches)["image"]
        before = image.copy()
        if not (child := os.fork()):
            os.read(theirs, 1)
            os._exit(0 if (image == before).all() else 1)
        del image
        assert sum(1 for _ in batches) == 39
        os.write(ours, b".")
    os.close(theirs), os.close(ours)
    assert os.waitpid(child, 0)[1] == 0


def test_workers_stay_for_a_caller_that_stops_at_the_last_batch(folder, tmp_path):
    with load(recipe_with(tmp_path), input=folder, workers=1, batch_size=10) as loader:
        started = []
        for _ in range(2):
            assert len(list(islice(loader, len(loader)))) == 4
            started += workers_of(psutil.Process())
    assert started[0] == started[1]


@pytest.mark.parametrize(
    ("world_size", "environment", "gpus", "workers"),
    [
        (1, {}, 0, 6),
        (2, {}, 0, 3),
        (8, {}, 2, 3),
        (8, {"LOCAL_WORLD_SIZE": "3"}, 8, 2),
        (8, {"SLURM_NTASKS": "8", "SLURM_CPUS_PER_TASK": "6"}, 8, 6),
        (8, {}, 0, 1),
    ],
)
def test_a_machines_ranks_share_its_quota(
    folder, tmp_path, monkeypatch, world_size, environment, gpus, workers
):
    counts = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(cores, "open", lambda *_, **__: io.StringIO("600000 100000"), raising=False)
    monkeypatch.setattr(cores, "glob", lambda _: range(gpus))
    monkeypatch.setattr(
        "beam_prep._loader.loader.start_workers",
        lambda count, state: counts.append(count) or InProcess(state),
    )
    loader = load(recipe_with(tmp_path), input=folder, world_size=world_size)
    for name, value in environment.items():  # A launcher may set them this late.
        monkeypatch.setenv(name, value)
    next(iter(loader))
    assert counts == [min(workers, len(loader))]


def test_it_reads_only_a_little_ahead_and_a_break_leaves_nothing(folder, tmp_path):
    log, before = tmp_path / "log", held()
    recipe = recipe_with(tmp_path, ("Log", {"path": str(log)}))
    loader = load(recipe, input=folder, workers=1, cache=False)
    for batch in loader.epoch(0, start_step=10):
        [worker] = workers_of(psutil.Process())
        while len(log.read_text().split()) < 3 or worker.status() != psutil.STATUS_SLEEPING:
            time.sleep(0.01)
        assert not batch["image"].flags.owndata
        break
    del batch
    assert log.read_text().split() == loader.samples.keys[10:13]
    assert held() == before


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [("raise", DataError, "ant/12.*ZeroDivisionError: tripped"), ("exit", RunError, "status 3")],
)
def test_a_failure_comes_in_its_turn_and_ends_the_workers(folder, tmp_path, how, error, message):
    key = load(recipe_with(tmp_path), input=folder).samples.keys[2]
    children, seen = held()[0], []
    loader = load(
        recipe_with(tmp_path, ("Trip", {"key": key, "how": how})), input=folder, workers=2
    )
    with pytest.raises(error, match=message):
        for batch in loader:
            seen += batch["key"]
    assert seen == loader.samples.keys[:2]
    assert held()[0] == children


def test_two_passes_at_once_and_dropping_the_loader(folder, tmp_path):
    children = held()[0]
    loader = load(recipe_with(tmp_path), input=folder, workers=1, batch_size=10)
    for first, second in zip(loader.epoch(0), loader.epoch(0), strict=True):
        assert_equal(first, second)
    assert len(held()[0] - children) == 1
    del loader
    assert held()[0] == children


_SCRIPT = """
import sys, threading, time
from beam_prep import load
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
print("started")
for batch in load(sys.argv[1], input=sys.argv[2], workers=1):
    print("apache_beam" in sys.modules, flush=True)
"""


def test_a_script_without_a_guard_and_its_kill(folder, tmp_path):
    key = load(recipe_with(tmp_path), input=folder).samples.keys[1]
    recipe = recipe_with(tmp_path, ("Trip", {"key": key, "how": "hang"}))
    (tmp_path / "train.py").write_text(_SCRIPT)
    path = os.pathsep.join([str(PROJECT), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, tmp_path / "train.py", recipe, folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONPATH": path}
    ) as script:
        try:
            lines = [script.stdout.readline(), script.stdout.readline()]
            [worker] = workers_of(psutil.Process(script.pid))
            libraries = [mapping.path for mapping in worker.memory_maps()]
        finally:
            script.send_signal(signal.SIGKILL)
        # The worker has the same standard output, which ends only when it has gone.
        assert script.communicate(timeout=30)[0] == ""
    assert lines == ["started\n", "False\n"]
    assert any("cv2" in path for path in libraries)
    assert not any("apache_beam" in path for path in libraries)
