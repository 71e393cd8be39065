"""The cache in memory: who shares it, how much it takes, and when it is given back."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest

from beam_prep import load
from beam_prep._cache import memory
from beam_prep._cache.free_memory import free_memory
from beam_prep._cache.memory import SHARE, MemoryStore
from beam_prep._cache.shared_files import _held
from beam_prep._cache.store import Key
from tests.cache.test_batches import epochs, settle
from tests.support import datasets
from tests.support.comparing import assert_equal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")

_IMAGE_BYTES = 200 * 300 * 3
_OPTIONS = {"batch_size": 2, "set": {"size": 160}}


def images(folder, count=12):
    for number in range(count):
        datasets.save(folder / f"{number % 2}/{number}.png", datasets.picture(200, 300, number))
    settle()
    return folder


def holders(loader):
    """Gives a function that counts the files in memory under the name of the loader's cache."""
    name = loader._cache.open().store._file._name
    return lambda: len(list(_held(name)))


_RANK = """
import sys, beam_prep
loader = beam_prep.load("classify-train", input=sys.argv[1], batch_size=2, set={"size": 160},
                        rank=int(sys.argv[2]), world_size=2, workers=1)
for line in sys.stdin:
    list(loader)
    print(*loader.cache_info()[:2], flush=True)
"""


def test_ranks_and_their_workers_share_it_and_a_kill_leaves_nothing(tmp_path):
    folder = images(tmp_path)
    count_files = holders(load("classify-train", input=folder, **_OPTIONS))
    assert count_files() == 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    commands = ([sys.executable, "-c", _RANK, folder, rank] for rank in "01")
    ranks = [subprocess.Popen(one, start_new_session=True, **pipes) for one in commands]
    try:
        for epoch in range(3):
            for rank in ranks:
                rank.stdin.write("go\n")
            counts = [rank.stdout.readline().split() for rank in ranks]
            assert counts == [[str(6 * epoch), "6"]] * 2
        assert count_files() == 1
    finally:
        for rank in ranks:
            os.killpg(rank.pid, signal.SIGKILL)
            rank.communicate()
    assert count_files() == 0


def test_it_outlasts_the_workers_and_ends_with_the_last_loader(tmp_path):
    folder = images(tmp_path)
    first = load("classify-train", input=folder, workers=1, **_OPTIONS)
    count_files = holders(first)
    epochs(first, 1)
    next(iter(first))  # Leaving an epoch ends the workers.
    second = load("classify-val", input=folder, workers=0, tile=100, **_OPTIONS)
    first.close()
    epochs(second, 1)
    assert (second.cache_info().misses, count_files()) == (0, 1)
    assert 12 * _IMAGE_BYTES < second.cache_info().size < 13 * _IMAGE_BYTES
    second.close()
    assert count_files() == 0
    assert first.cache_info()[1:] == (12, 0, 0)
    epochs(first, 1)
    assert (first.cache_info().misses, count_files()) == (24, 1)
    del first
    gc.collect()
    assert count_files() == 0


def test_all_loaders_together_keep_what_fits_and_evict_nothing(tmp_path, monkeypatch):
    allowed = int(17.7 * _IMAGE_BYTES)
    loaders = [
        load("classify-train", input=images(tmp_path / name), workers=0, **_OPTIONS)
        for name in "ab"
    ]

    def held():
        return sum(loader._cache.open().store.size() for loader in loaders)

    monkeypatch.setattr(memory, "memory_held", held)  # Tests beside this one hold some too.
    monkeypatch.setattr(memory, "free_memory", lambda: allowed / SHARE - held())
    batches = [epochs(loader, 4) for loader in loaders]
    assert [loader.cache_info()[:2] for loader in loaders] == [(3 * 12, 12), (3 * 5, 12 + 3 * 7)]
    assert allowed - _IMAGE_BYTES < held() <= allowed
    plain = load("classify-train", input=tmp_path / "b", workers=0, cache=False, **_OPTIONS)
    assert_equal(batches[1], epochs(plain, 4))


def test_the_memory_of_other_caches_is_seen(tmp_path):
    store = MemoryStore(str(tmp_path))
    store.put(Key("name", "1"), np.ones((1000, 1000), np.uint8), b"")
    assert memory.memory_held() >= store.size() > 1_000_000


def test_writers_at_once_keep_their_entries_apart(tmp_path):
    store = MemoryStore(str(tmp_path))
    arrays = {Key(str(n), "1"): np.full((1 + n % 40, 999), n, np.uint16) for n in range(2000)}
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(store.put, arrays, arrays.values(), repeat(b"")))
    found = {key: entry.read() for key in arrays if (entry := store.find(key))}
    assert len(found) > 1990
    assert all(np.array_equal(array, arrays[key]) for key, array in found.items())


def test_an_entry_whose_writer_stopped_is_a_miss(tmp_path, monkeypatch):
    store, key = MemoryStore(str(tmp_path)), Key("name", "1")
    array, write = np.arange(60, dtype=np.uint16).reshape(6, 10), os.writev
    with monkeypatch.context() as patch:
        patch.setattr(os, "writev", lambda file, parts: write(file, parts[:1]))
        store.put(key, array, b"facts")
    assert store.find(key) is None
    store.put(key, array, b"facts")
    assert store.find(key).facts == b"facts"
    assert_equal(store.find(key).read((2, 0, 5, 1))[2:], array[2:5])
    assert store.find(Key("name", "2")) is None


_GB = 1 << 30


@pytest.mark.parametrize(
    ("groups", "files", "free"),
    [
        ("0::/", {"memory.max": "max", "memory.current": _GB}, 60),
        ("0::/", {"memory.max": 8 * _GB, "memory.current": 3 * _GB}, 5),
        ("0::/", {"memory.max": "max", "memory.high": 4 * _GB, "memory.current": 5 * _GB}, 0),
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.max": 8 * _GB,
                "job/memory.current": 7 * _GB,
                "job/memory.stat": f"file {6 * _GB}\nactive_file {_GB}\ninactive_file {2 * _GB}",
            },
            4,
        ),
        (
            "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/",
            {
                "memory/memory.limit_in_bytes": 8 * _GB,
                "memory/memory.usage_in_bytes": 7 * _GB,
                "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {_GB}",
            },
            2,
        ),
    ],
)
def test_free_memory_within_a_containers_limit(tmp_path, groups, files, free):
    assert free_memory(tmp_path) == 0
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    texts["proc/meminfo"] = f"MemFree: 5 kB\nMemAvailable: {60 << 20} kB\nHugePages_Total: 0"
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert free_memory(tmp_path) == free * _GB
