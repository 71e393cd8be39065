"""Real processes, killed and starved. The same command must end with an unbroken run's bytes."""

import os
import random
import signal

import psutil
import pytest

import beam_prep
from tests.support.running import digests


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_resumes(scene, *flags, **options):
    assert not (scene.output / "manifest.json").exists()
    unfinished = 12 - scene.finished_shards()
    scene.run(*flags)
    assert scene.samples_seen() == 4 * unfinished
    assert digests(scene.output) == scene.unbroken(**options)
    assert not (scene.output / ".beam_prep/tmp").exists()


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
def test_kills_at_seeded_points(scene, format):
    points = random.Random(format)
    for _ in range(3):
        process, driver, workers = scene.hold(points.randint(1, 14), "--format", format)
        os.killpg(process.pid, signal.SIGKILL)
        scene.wait_for(lambda family=(driver, *workers): all(map(is_gone, family)))
        process.wait()
    assert scene.finished_shards() > 0
    assert_resumes(scene, "--format", format, format=format)


@pytest.mark.parametrize("victim", ["worker", "driver", "command", "ctrl-c"])
def test_losing_one_process_ends_them_all(scene, victim):
    process, driver, workers = scene.hold(22)
    assert len(workers) == 2
    if victim == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        {"worker": workers[1], "driver": driver, "command": process}[victim].kill()
    status, message = {
        "worker": (1, "a worker process was killed by SIGKILL"),
        "driver": (1, "the local runner was killed"),
        "command": (-signal.SIGKILL, ""),
        "ctrl-c": (130, "interrupted"),
    }[victim]
    assert message in scene.finish(process, status)
    scene.wait_for(lambda: all(map(is_gone, (driver, *workers))))
    assert_resumes(scene)


def test_a_full_file_system(scene, with_own_mounts):
    scene.output.mkdir()
    script = (
        'mount -t tmpfs -o size=1m none out && { "$@"; status=$?; cp -a out saved; exit $status; }'
    )
    process = scene.start("--max-rejected", 5, prefix=with_own_mounts(script))
    said = scene.finish(process, 1)
    assert "No space left on device" in said and "finished shards are kept" in said
    (scene.folder / "saved").replace(scene.output)
    assert scene.finished_shards() > 0
    assert_resumes(scene, "--max-rejected", 5)


def test_an_io_error_is_never_a_bad_sample(scene):
    if not os.path.exists("/proc/self/mem"):
        pytest.skip("needs a file that fails when it is read")
    (scene.input / "train/0003.jpg").unlink()
    (scene.input / "train/0003.jpg").symlink_to("/proc/self/mem")
    said = scene.run("--max-rejected", "100%", status=1)
    assert "cannot read" in said and "0003.jpg: Input/output error" in said


def test_a_second_run_is_kept_out_and_only_loopback_is_bound(scene):
    process, driver, workers = scene.hold(5)
    family = psutil.Process(process.pid), driver, *workers
    bound = {c.laddr.ip for one in family for c in one.net_connections() if c.status == "LISTEN"}
    assert bound and bound <= {"127.0.0.1", "::ffff:127.0.0.1"}
    assert "another run is writing" in scene.run("--seed", 1, "--overwrite", status=1)
    (scene.folder / "open").touch()
    scene.finish(process, 0)
    assert digests(scene.output) == scene.unbroken()
    assert beam_prep.verify(scene.output) == []
