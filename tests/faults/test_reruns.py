"""What a second run keeps, redoes, refuses and removes."""

import os
import shutil
from itertools import chain

import pytest

import beam_prep
from beam_prep._batching.claiming import claim_output
from beam_prep._output.finishing import write_manifests
from beam_prep._output.shards import ShardSequence
from tests.support.running import digests, encoded_batches, write


def times(output):
    return {path: path.stat().st_mtime_ns for path in output.rglob("*") if path.is_file()}


def test_a_finished_output_is_left_alone_and_a_damaged_shard_alone_is_redone(scene):
    scene.run("--max-rejected", 1)
    before, whole = times(scene.output), digests(scene.output, hidden=True)
    assert "12 of them kept" in scene.run("--max-rejected", 1)
    assert scene.samples_seen() == 0 and times(scene.output) == before

    shard = scene.output / "train-00007-of-00012.tfrecord"
    shard.write_bytes(shard.read_bytes()[:-1] + b"!")
    scene.run("--max-rejected", 1)
    assert scene.samples_seen() == 4 and digests(scene.output, hidden=True) == whole


def test_a_changed_file_is_refused_then_only_its_shards_are_redone(scene):
    scene.run()
    before = times(scene.output)
    os.utime(scene.input / "train/0002.jpg", (1, 1))
    assert "input files that have changed" in scene.run(status=1)
    assert times(scene.output) == before
    assert "6 of them kept" in scene.run("--overwrite")


def test_after_a_failure_the_mended_input_resumes(scene):
    picture = scene.input / "train/0005.jpg"
    whole = picture.read_bytes()
    picture.write_bytes(whole[:-200])
    assert "0005.jpg is corrupt" in scene.run(status=1)
    picture.write_bytes(whole)
    scene.run()
    assert digests(scene.output) == scene.unbroken()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"batch_size": 7}, "batch_size"),
        ({"set": {"max_length": 5}}, "parameters"),
        ({"format": "bin"}, "format"),
    ],
)
def test_other_settings_need_overwrite_which_removes_only_our_files(made, tmp_path, change, named):
    output, options = tmp_path / "out", {"batch_size": 4, "remainder": "keep"}
    write("ctc-train", made.text_lmdb, output, **options)
    theirs = [output / "notes.txt", output / "batches/mine.json", output / "old.tfrecord"]
    for path in theirs:
        path.write_text("mine")
    with pytest.raises(beam_prep.RunError, match=f"another {named}.*--overwrite"):
        write("ctc-train", made.text_lmdb, output, **options | change)

    write("ctc-train", made.text_lmdb, output, overwrite=True, **options | change)

    for path in theirs:
        assert path.read_text() == "mine"
        path.unlink()
    write("ctc-train", made.text_lmdb, tmp_path / "fresh", **options | change)
    assert digests(output, hidden=True) == digests(tmp_path / "fresh", hidden=True)


def test_other_library_versions_need_overwrite(made, tmp_path):
    write("ctc-test", made.text_lmdb, tmp_path)
    claim = tmp_path / ".beam_prep/claim.json"
    claim.write_text(claim.read_text().replace('"pillow":"', '"pillow":"0.'))
    with pytest.raises(beam_prep.RunError, match="another pillow"):
        write("ctc-test", made.text_lmdb, tmp_path)


def test_an_output_copied_without_its_hidden_folder_can_be_read_and_overwritten(made, tmp_path):
    write("ctc-test", made.text_lmdb, tmp_path, batch_size=4)
    shutil.rmtree(tmp_path / ".beam_prep")
    assert len(list(beam_prep.read(tmp_path))) == 10
    write("ctc-test", made.text_lmdb, tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.glob("*.tfrecord")] == ["test-00000-of-00001.tfrecord"]


@pytest.mark.parametrize("name", ["manifest.json", "imgs/image_bin0.bin"])
def test_someone_elses_file_is_never_replaced(made, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = digests(tmp_path, hidden=True)
    for overwrite in (False, True):
        with pytest.raises(beam_prep.RunError, match=name):
            write("ocrnet", made.cityscapes, tmp_path, overwrite=overwrite)
    assert digests(tmp_path, hidden=True) == before


def test_the_input_is_never_the_output(made, tmp_path):
    (tmp_path / "link").symlink_to(made.coco)
    for output in (made.coco, tmp_path / "link"):
        with pytest.raises(beam_prep.UsageError, match="the input itself"):
            beam_prep.Job("tf-detection", input=made.coco, output=output, overwrite=True)


def attempt(job):
    """Claim the output, and yield after each batch what the writer has to show for it."""
    shards, batches = ShardSequence(job), encoded_batches(job)
    first = next(batches)
    claim_output(job, [first._plan])
    return map(shards.add, chain([first], batches))


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
def test_overlapping_and_abandoned_attempts_change_nothing(made, tmp_path, format):
    options = {"batch_size": 4, "shards": 2, "format": format}
    job = beam_prep.Job("ctc-train", input=made.text_lmdb, output=tmp_path / "out", **options)
    first, second, abandoned = attempt(job), attempt(job), attempt(job)
    next(abandoned)
    done = [one for pair in zip(first, second, strict=True) for one in pair if one]
    write_manifests(job, done)
    write("ctc-train", made.text_lmdb, tmp_path / "alone", **options)
    assert digests(tmp_path / "out") == digests(tmp_path / "alone")
    assert not (tmp_path / "out/.beam_prep/tmp").exists()


def test_two_jobs_on_one_output_cannot_mix_unnoticed(made, tmp_path):
    """As in a bucket, where there is no lock."""
    jobs = [
        beam_prep.Job(
            "ctc-train", input=made.text_lmdb, output=tmp_path, batch_size=4, seed=s, overwrite=True
        )
        for s in (0, 1)
    ]
    early, late = attempt(jobs[0]), attempt(jobs[1])
    write_manifests(jobs[1], filter(None, list(late)))
    done = [one for one in early if one]
    with pytest.raises(beam_prep.RunError, match="another run"):
        write_manifests(jobs[0], done)
    assert beam_prep.verify(tmp_path)[0].startswith("train-00000-of-00005.tfrecord")
