"""Which files a run may replace or remove, and what it keeps of an earlier one."""

import shutil

import pytest

import beam_prep
from beam_prep._model.reference import Dataset
from beam_prep._output.finishing import write_manifests
from beam_prep._output.formats import EXPORTS
from beam_prep._output.portable import portable
from tests.formats.labelled import OBJECT_FORMATS
from tests.support.datasets import picture, save
from tests.support.running import cli, digests, findings_of, write, write_shards


def resume(recipe, input, output, **options):
    job = beam_prep.Job(recipe, input=input, output=output, **options)
    done, written = write_shards(job)
    write_manifests(job, done)
    return written


@pytest.fixture
def broken(made, tmp_path):
    """A dataset whose sixth photo is cut off."""
    root = shutil.copytree(made.coco, tmp_path / "in")
    photo = root / "train/0005.jpg"
    photo.write_bytes(photo.read_bytes()[:-200])
    return root


@pytest.mark.parametrize(
    ("recipe", "format", "name"),
    [
        ("tf-detection", "tfrecord", "label_map.pbtxt"),
        ("tf-detection", "tfrecord", "findings.jsonl"),
        ("tf-detection", "tfrecord", "train-00001-of-00002.tfrecord"),
        ("tf-detection", "bin", "image/encoded/000006.bin"),
        ("pack", "yolo", "data.yaml"),
        ("pack", "yolo", "images/0006.jpg"),
    ],
)
def test_a_file_that_a_failed_job_only_meant_to_write_is_not_ours(
    recipe, format, name, broken, made, tmp_path
):
    output, options = tmp_path / "out", {"format": format, "shards": 2}
    with pytest.raises(beam_prep.DataError, match="0005"):
        resume(recipe, broken, output, **options)
    (output / name).parent.mkdir(parents=True, exist_ok=True)
    (output / name).write_text("mine")
    with pytest.raises(beam_prep.RunError, match=f"{name} was not written by beam_prep"):
        resume(recipe, made.coco, output, overwrite=True, **options)
    if name != "findings.jsonl":
        resume("ctc-test", made.text_lmdb, output, overwrite=True)
    assert (output / name).read_text() == "mine"


@pytest.mark.parametrize("format", [*OBJECT_FORMATS, "folders"])
def test_a_pack_resumes_and_mends_only_what_it_must(format, broken, made, tmp_path):
    output, options = tmp_path / "out", {"format": format, "shards": 4}
    with pytest.raises(beam_prep.DataError, match="0005"):
        resume("pack", broken, output, **options)
    shutil.copyfile(made.coco / "train/0005.jpg", broken / "train/0005.jpg")
    assert resume("pack", broken, output, **options) == {2, 3}
    write("pack", made.coco, tmp_path / "unbroken", **options)
    assert digests(output) == digests(tmp_path / "unbroken")
    assert resume("pack", broken, output, **options) == set()

    next(output.rglob("0002.jpg" if format in EXPORTS else "train-00001-*")).unlink()
    assert resume("pack", broken, output, **options) == {1}
    assert digests(output) == digests(tmp_path / "unbroken")


def test_pictures_that_left_the_input_leave_the_export(made, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    shutil.copytree(made.coco / "train", source)
    resume("pack", source, output, format="yolo", shards=2)
    (source / "0007.jpg").rename(source / "0009.jpg")
    assert resume("pack", source, output, format="yolo", shards=2, overwrite=True) == {1}
    assert beam_prep.verify(output) == [] and not list(output.rglob("0007.*"))


@pytest.mark.parametrize("is_copied", [False, True])
def test_overwriting_an_export_removes_our_pictures_and_no_others(is_copied, made, tmp_path):
    write("pack", made.coco, tmp_path, format="yolo")
    (tmp_path / "images/mine.jpg").write_text("mine")
    if is_copied:
        shutil.rmtree(tmp_path / ".beam_prep")
    write("pack", made.coco, tmp_path, overwrite=True)
    assert [path.name for path in (tmp_path / "images").iterdir()] == ["mine.jpg"]
    assert not (tmp_path / "labels").exists() and not (tmp_path / "data.yaml").exists()


@pytest.mark.parametrize(
    ("format", "name"), [("webdataset", "train-00000-of-00002.tar"), ("yolo", "labels/0001.txt")]
)
def test_a_file_removed_during_the_run_ends_in_no_manifest(format, name, made, tmp_path):
    job = beam_prep.Job("pack", input=made.coco, output=tmp_path, format=format, shards=2)
    done, _ = write_shards(job)
    (tmp_path / name).unlink()
    with pytest.raises(beam_prep.RunError, match=f"{name} was removed while the job ran"):
        write_manifests(job, done)
    assert not (tmp_path / "manifest.json").exists()


def test_two_workers_write_what_one_process_does(made, tmp_path):
    options = "--format", "coco", "--shards", 4, "--workers", 2
    cli("run", "pack", "--input", made.coco, "--output", tmp_path / "beam", *options)
    write("pack", made.coco, tmp_path / "loop", format="coco", shards=4)
    assert digests(tmp_path / "beam") == digests(tmp_path / "loop")


def test_findings_hold_no_absolute_path(tmp_path):
    voc = (
        "<annotation><filename>{0}.jpg</filename><object><name>cat</name><bndbox><xmin>1</xmin>"
        "<ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"
    )
    for root in (tmp_path / "one place", tmp_path / "another/place"):
        (root / "annots").mkdir(parents=True)
        save(root / "images/a.jpg", picture(20, 20))
        (root / "images/b.jpg").write_text("no image")
        for name in "ab":
            (root / f"annots/{name}.xml").write_text(voc.format(name))
        options = {"source": "voc", "images": root / "images", "max_rejected": 1}
        write("tf-detection", root / "annots", root / "out", **options)
    [finding] = findings_of(root / "out")
    assert finding["detail"].startswith("b.jpg is not an image")
    assert digests(root / "out") == digests(tmp_path / "one place/out")


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ("/my data/set/a b.jpg has no /my data/set/x/a.txt", "a b.jpg has no x/a.txt"),
        ("mask /my data/masks/a.png is 2x3", "mask ../masks/a.png is 2x3"),
        ("no image in /my data/set has one", "no image in . has one"),
        ("/my data/set2/a.jpg is empty", "../set2/a.jpg is empty"),
        ("/home/ann/photos/a.jpg does not exist", ".../a.jpg does not exist"),
        ("'1 / 2' and 'a/b/c' stay", "'1 / 2' and 'a/b/c' stay"),
    ],
)
def test_a_path_in_a_finding_starts_from_the_input(detail, expected):
    job = beam_prep.Job("pack", input="/my data/set")
    assert portable(detail, Dataset(root=job.input), job.settings) == expected
