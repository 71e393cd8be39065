"""The cache on a disk: later runs, damage, a full disk, and who may look."""

import os
import resource
import stat
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_prep import UsageError, load
from beam_prep._cache.folder import FolderStore
from beam_prep._cache.store import Key
from tests.cache.test_batches import epochs, settle
from tests.support import datasets
from tests.support.comparing import assert_equal


@pytest.fixture
def options(tmp_path):
    streets = datasets.cityscapes(tmp_path / "in", 3, size=(140, 300))
    settle()
    return {"input": streets, "workers": 0, "batch_size": 3, "cache": tmp_path / "a b/cache"}


def run(options):
    """The batches of one epoch, and the hits and misses."""
    with load("segment-val", set={"size": 64}, **options) as loader:
        return epochs(loader, 1), loader.cache_info()[:2]


def entries(options):
    return sorted(path for path in options["cache"].rglob("*") if path.is_file())


def test_a_later_run_decodes_only_what_is_new_and_replaces_the_old(options):
    first, counts = run(options | {"workers": 1})
    assert counts == (0, 6)
    assert_equal(run(options), (first, (6, 0)))
    datasets.save(next(options["input"].rglob("*8bit.png")), datasets.picture(140, 300, 9))
    settle()
    assert_equal(run(options), (run(options | {"cache": False})[0], (5, 1)))
    assert len(entries(options)) == 6
    size = load("segment-val", **options).cache_info().size
    assert size == sum(path.stat().st_size for path in entries(options))


def test_other_decoders_do_not_use_it(options, monkeypatch):
    run(options)
    monkeypatch.setattr("beam_prep._loader.caching.library_versions", lambda: {"pillow": "99"})
    assert run(options)[1] == (0, 6)


_DAMAGE = {
    "empty": lambda data, other: b"",
    "cut off": lambda data, other: data[:-20],
    "flipped in the header": lambda data, other: data[:30] + bytes([data[30] ^ 1]) + data[31:],
    "flipped in a tile": lambda data, other: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "zeros": lambda data, other: bytes(len(data)),
    "another entry": lambda data, other: other,
}


@pytest.mark.parametrize("damage", _DAMAGE)
def test_a_damaged_entry_is_one_miss(options, damage):
    batches, _ = run(options)
    contents = [path.read_bytes() for path in entries(options)]
    for number, path in enumerate(entries(options)):
        path.write_bytes(_DAMAGE[damage](contents[number], contents[number - 1]))
    assert_equal(run(options), (batches, (0, 6)))
    assert_equal(run(options), (batches, (6, 0)))


def test_a_write_that_fails_is_a_miss_and_leaves_no_part(options):
    code = f"""
import beam_prep
loader = beam_prep.load("segment-val", input={str(options["input"])!r}, workers=0, batch_size=3,
                        cache={str(options["cache"])!r})
print(len([*loader, *loader]), *loader.cache_info()[:2])
"""
    ended = subprocess.run(
        [sys.executable, "-c", code],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert (ended.stdout, ended.stderr) == ("2 3 9\n", "")
    assert len(entries(options)) == 3  # The masks.


def test_some_of_the_disk_is_left_free(options, monkeypatch):
    fields = list(os.statvfs(options["input"]))
    fields[1:5] = 4096, 1_000_000, 49_000, 49_000
    monkeypatch.setattr(os, "fstatvfs", lambda _: os.statvfs_result(fields))
    run(options)
    assert not entries(options)


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_user_can_look_into_it(options, exists):
    if exists:
        options["cache"].mkdir(parents=True)
        options["cache"].chmod(0o777)
    run(options)
    assert stat.S_IMODE(options["cache"].stat().st_mode) == (0o777 if exists else 0o700)
    assert {path.stat().st_mode & 0o077 for path in options["cache"].rglob("*")} == {0}


def test_a_link_or_another_users_folder_is_refused(options, tmp_path, monkeypatch):
    options["cache"].mkdir(parents=True)
    (options["cache"] / f"beam_prep-{os.geteuid()}").symlink_to(tmp_path)
    with pytest.raises(UsageError, match="cannot keep a cache"):
        run(options)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(UsageError, match="belongs to another user"):
        run(options)


def test_a_crop_reads_only_its_own_tiles(tmp_path, monkeypatch):
    store, key, lengths, read = FolderStore(str(tmp_path)), Key("name", "1"), [], os.pread
    store.put(key, np.ones((1024, 2048, 3), np.uint8), b"")
    monkeypatch.setattr(os, "pread", lambda *given: lengths.append(given[1]) or read(*given))
    store.find(key).read((100, 200, 200, 300))
    assert lengths == [128 * 256 * 3] * 4


@settings(max_examples=40)
@given(data=st.data(), height=st.integers(1, 300), width=st.integers(1, 600))
def test_any_window(tmp_path_factory, data, height, width):
    channels, dtype = data.draw(st.sampled_from([((3,), np.uint8), ((), np.uint16)]))
    array = np.random.default_rng(0).integers(0, 256, (height, width, *channels), dtype)
    top, left = (data.draw(st.integers(0, side - 1)) for side in (height, width))
    bottom, right = data.draw(st.integers(top + 1, height)), data.draw(st.integers(left + 1, width))
    store, key = FolderStore(str(tmp_path_factory.getbasetemp() / "windows")), Key("name", "1")
    store.put(key, array, b"")
    found = store.find(key).read((top, left, bottom, right))
    assert_equal(found[top:bottom, left:right], array[top:bottom, left:right])
