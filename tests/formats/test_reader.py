import json
import shutil

import pytest

import beam_prep
from beam_prep._output.reader import _shuffled
from tests.support.running import cli, write


@pytest.fixture(scope="module", params=[{}, {"compression": "gzip"}, {"format": "bin"}], ids=str)
def stored(request, made, tmp_path_factory):
    output = tmp_path_factory.mktemp("stored")
    write(
        "ctc-train",
        made.text_lmdb,
        output,
        batch_size=2,
        replicas=2,
        epochs=2,
        shards=4,
        **request.param,
    )
    return output


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "copy")


def keys(output, *arguments, **options):
    return [tuple(batch["key"]) for batch in beam_prep.read(output, *arguments, **options)]


def files(output):
    return [
        output / file["path"]
        for file in json.loads((output / "manifest.json").read_text())["files"]
    ]


@pytest.mark.parametrize("world_size", [2, 4, 5])
def test_ranks_take_turns(stored, world_size):
    everything = keys(stored)
    assert len(everything) == 40
    for rank in range(world_size):
        assert keys(stored, rank, world_size) == everything[rank::world_size]


def test_a_rank_needs_only_its_own_files(copy):
    expected = keys(copy, 1, 2)
    for path in files(copy):
        is_even_bin = path.suffix == ".bin" and int(path.stem) % 2 == 0
        if is_even_bin or path.name.startswith(
            ("train-00000", "train-00001", "00000.j", "00001.j")
        ):
            path.unlink()
    assert keys(copy, 1, 2) == expected
    with pytest.raises(beam_prep.DataError, match="is missing"):
        beam_prep.read(copy, 0, 2)


def test_epochs_wrap_around_and_a_shuffle_follows_seed_and_epoch(stored):
    assert keys(stored, epoch=0) + keys(stored, epoch=3) == keys(stored)
    orders = [
        keys(stored, epoch=e, shuffle=True, seed=s) for e, s in ((0, 0), (0, 0), (2, 0), (0, 1))
    ]
    assert orders[0] == orders[1] and len({*map(tuple, orders)}) == 3
    assert all(sorted(order) == sorted(keys(stored, epoch=0)) for order in orders)


def test_ranks_shuffle_their_steps_alike(stored):
    steps = [
        [keys(stored, rank, 2).index(k) for k in keys(stored, rank, 2, shuffle=True)]
        for rank in (0, 1)
    ]
    assert steps[0] == steps[1] != sorted(steps[0])


def test_loader_workers_share_what_follows_the_start_step(stored):
    rest = keys(stored, 1, 2, shuffle=True)[5:]
    for worker in range(3):
        assert (
            keys(stored, 1, 2, shuffle=True, start_step=5, worker=worker, num_workers=3)
            == rest[worker::3]
        )


@pytest.mark.parametrize("steps", [1, 256, 257, 10_000])
def test_a_shuffle_is_a_permutation(steps):
    assert sorted(_shuffled(steps, 0, 0)) == list(range(steps))


@pytest.mark.parametrize("which", [0, -2])
def test_a_flipped_bit_is_refused_and_named(copy, which):
    path = files(copy)[which]
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)
    with pytest.raises(beam_prep.DataError, match=f"damaged.*{path.name}"):
        keys(copy)
    assert beam_prep.verify(copy) == [f"{path.relative_to(copy)} fails its checksum"]


def test_a_cut_file_is_refused_before_the_first_batch(copy):
    path = files(copy)[3]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(beam_prep.DataError, match="bytes instead of"):
        beam_prep.read(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=2), "format version 2.*upgrade"),
        (lambda m: m.pop("layout"), "cannot be read"),
        (lambda m: m["files"][0].update(path="../x"), "outside the output"),
        (lambda m: m["files"].pop(0), "does not list"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(copy, change, message):
    manifest = json.loads((copy / "manifest.json").read_text())
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(beam_prep.DataError, match=message):
        beam_prep.read(copy)


def test_verify_checks_counts_and_strays(copy):
    stray = files(copy)[0].with_name(f"9{files(copy)[0].name}")
    stray.touch()
    assert beam_prep.verify(copy) == [f"{stray.relative_to(copy)} is not in the manifest"]
    stray.unlink()
    manifest = (copy / "manifest.json").read_text()
    (copy / "manifest.json").write_text(manifest.replace('"listed": 80', '"listed": 81'))
    assert beam_prep.verify(copy) == ["manifest.json counts 81 listed, but there are 80"]


def test_an_unfinished_output_is_refused(made, tmp_path):
    write("ctc-test", made.text_lmdb, tmp_path)
    assert cli("verify", tmp_path).stdout.startswith("OK")
    (tmp_path / "manifest.json").unlink()
    assert "not a finished output" in cli("verify", tmp_path, status=1).stderr
    with pytest.raises(beam_prep.DataError, match="not a finished output"):
        beam_prep.read(tmp_path)
