"""What every format for whole samples writes, and how it is checked and read back."""

import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._output.formats import PACK_FORMATS
from beam_prep._output.formats.example import decode_example
from beam_prep._output.formats.framing import read_records
from beam_prep._reports.report import write_report
from tests.formats import labelled
from tests.formats.labelled import EVERY_KIND, pack, records_of
from tests.support.datasets import picture, save
from tests.support.running import digests, prepare, write

CONTAINERS = ("webdataset", "tfrecord", "parquet")


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    root = tmp_path_factory.mktemp("rich")
    return root, labelled.make(root, EVERY_KIND)


@pytest.mark.parametrize("format", CONTAINERS)
def test_a_container_gives_back_the_files_own_bytes_and_every_label(format, rich, tmp_path):
    root, samples = rich
    manifest = pack(root, tmp_path, format=format, shards=2, batch_size=2)
    assert manifest["format_version"] == 2 and "left_out" not in manifest
    assert beam_prep.verify(tmp_path) == []
    batches = list(beam_prep.read(tmp_path))
    rows = [
        dict(zip(b, row, strict=True)) for b in batches for row in zip(*b.values(), strict=True)
    ]
    for row, sample in zip(rows, samples, strict=True):
        assert row["image"] == (root / sample["path"]).read_bytes()
        assert [row[name] for name in ("key", "label", "text")] == [
            sample[name] for name in ("key", "label", "text")
        ]
        masks = Image.open(io.BytesIO(row["mask"])), Image.open(root / sample["mask"])
        assert np.array_equal(*masks)
        objects = json.loads(row["json"])["objects"]
        for ours, given in {
            "boxes": "box",
            "labels": "label",
            "polygons": "segmentation",
            "keypoints": "keypoints",
            "corners": "corners",
        }.items():
            expected = np.ravel([one[given] for one in sample["objects"]])
            assert np.ravel(objects[ours]).tolist() == expected.tolist()


def test_the_tar_has_plain_numbered_members_where_both_indexes_say(rich, tmp_path):
    root, samples = rich
    pack(root, tmp_path, shards=2, dali_index=True)
    path = tmp_path / "train-00001-of-00002.tar"
    with tarfile.open(path, "r:") as tar:
        members = tar.getmembers()
        first = {one.name: tar.extractfile(one).read() for one in members[:5]}
    assert [
        name.removeprefix("000000003.") for name in first
    ] == "jpg json mask.png cls txt".split()
    assert json.loads(first["000000003.json"])["key"] == samples[3]["key"]
    assert int(first["000000003.cls"]) == samples[3]["label"]
    assert first["000000003.txt"].decode() == samples[3]["text"]
    assert not any(one.pax_headers or one.mtime for one in members)

    heading, *lines = (tmp_path / "index/train-00001-of-00002.idx").read_text().splitlines()
    assert heading == "v1.2 3" and len(lines) == 3
    assert " ".join(lines) == " ".join(
        f"{one.name.partition('.')[2]} {one.offset_data} {one.size} {one.name}" for one in members
    )
    shards = json.loads((tmp_path / "shardindex.json").read_bytes())["shardlist"]
    assert shards[1] == {"url": path.name, "nsamples": 3, "filesize": path.stat().st_size}


def test_a_packed_tfrecord_has_an_example_for_each_sample(rich, tmp_path):
    root, samples = rich
    pack(root, tmp_path, format="tfrecord", shards=1, dali_index=True)
    data = (tmp_path / "train-00000-of-00001.tfrecord").read_bytes()
    places = np.loadtxt(tmp_path / "index/train-00000-of-00001.idx", int)
    for (offset, length), sample in zip(places, samples, strict=True):
        [example] = map(decode_example, read_records(data[offset : offset + length]))
        assert bytes(example["image"][0]) == (root / sample["path"]).read_bytes()
        assert example["label"].tolist() == [sample["label"]]


def test_parquet_pictures_are_found_across_row_groups(rich, tmp_path, monkeypatch):
    import pyarrow.parquet as pq

    monkeypatch.setattr("beam_prep._output.formats.parquet_writer._GROUP_ROWS", 4)
    pack(rich[0], tmp_path, format="parquet", shards=1)
    file = pq.ParquetFile(tmp_path / "data/train-00000-of-00001.parquet")
    assert file.num_row_groups == 2
    table = file.read().to_pylist()
    for name in ("image", "mask"):
        assert [b[name][0] for b in beam_prep.read(tmp_path)] == [r[name]["bytes"] for r in table]


def test_any_kind_of_picture_is_passed_on_as_it_is(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels, source = picture(30, 50), tmp_path / "in"
    files = [
        save(source / "a.jpg", pixels, exif=exif),
        save(source / "b.jpg", pixels[..., 0]),
        save(source / "c.webp", pixels),
        save(source / "d.jpg", pixels, format="PNG"),
    ]
    write("pack", source, tmp_path / "out", shards=1)
    assert [b["image"][0] for b in beam_prep.read(tmp_path / "out")] == [
        f.read_bytes() for f in files
    ]
    assert [(r["width"], r["height"]) for r in records_of(tmp_path / "out")][:2] == [
        (30, 50),
        (50, 30),
    ]
    with tarfile.open(tmp_path / "out/data-00000-of-00001.tar") as tar:
        assert [name[10:] for name in tar.getnames()[::2]] == ["jpg", "jpg", "webp", "png"]

    [batch], _ = prepare("pack", source, store_images="jpeg", batch_size=4)
    pictures = [Image.open(io.BytesIO(data)) for data in batch["image"]]
    assert {(one.format, one.mode) for one in pictures} == {("JPEG", "RGB")}
    assert pictures[0].size == (30, 50) and not pictures[0].getexif()


def test_a_cut_off_jpeg_is_caught_though_its_pixels_are_never_needed(tmp_path):
    path = save(tmp_path / "in/a.jpg", picture(64, 64))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(beam_prep.DataError, match="jpg is corrupt"):
        write("pack", tmp_path / "in", tmp_path / "out")


def test_size_caps_the_long_side_and_never_enlarges(rich, tmp_path):
    root, samples = rich
    pack(root, tmp_path, set={"size": 70})
    sides = [max(sample["width"], sample["height"]) for sample in samples]
    assert min(sides) <= 70 < max(sides)
    for batch, sample, side in zip(beam_prep.read(tmp_path), samples, sides, strict=True):
        record = json.loads(batch["json"][0])
        sizes = {Image.open(io.BytesIO(batch[name][0])).size for name in ("image", "mask")}
        assert sizes == {(record["width"], record["height"])}
        assert max(record["width"], record["height"]) == min(70, side)
        assert (batch["image"][0] == (root / sample["path"]).read_bytes()) == (side <= 70)
        scale = [record["width"] / sample["width"], record["height"] / sample["height"]] * 2
        for box, one in zip(record["objects"]["boxes"], sample["objects"], strict=True):
            assert box == pytest.approx(np.multiply(one["box"], scale))


@pytest.mark.parametrize("format", labelled.OBJECT_FORMATS)
def test_a_users_recipe_packs_augmented_epochs(format, tmp_path):
    samples = labelled.make(tmp_path / "in", ("boxes",), count=3)
    recipe = tmp_path / "mirrored.yaml"
    recipe.write_text("operations: [random_flip: {p: 1}]\narrangement: pack\n")
    write(
        recipe, tmp_path / "in", tmp_path / "out", source=labelled.SOURCE, format=format, epochs=2
    )
    assert beam_prep.verify(tmp_path / "out") == []
    for record, sample in zip(records_of(tmp_path / "out"), samples * 2, strict=True):
        lefts = [sample["width"] - one["box"][2] for one in sample["objects"]]
        assert [box[0] for box in record["objects"]["boxes"]] == pytest.approx(lefts)
    again = write("tf-detection", tmp_path / "out", tmp_path / "again")
    assert again["counts"]["written"] == again["counts"]["listed"] == 6


@pytest.mark.parametrize("format", PACK_FORMATS)
def test_damage_to_a_picture_is_found_by_verify_and_by_read(format, rich, tmp_path):
    root, samples = rich
    pack(root, tmp_path, format=format, shards=2)
    photo = (root / samples[4]["path"]).read_bytes()
    [path] = [p for p in tmp_path.rglob("*") if p.is_file() and photo in p.read_bytes()]
    path.write_bytes(path.read_bytes().replace(photo, photo[:-9] + b"123456789"))
    name = str(path.relative_to(tmp_path))
    assert beam_prep.verify(tmp_path) == [f"{name} fails its checksum"]
    with pytest.raises(beam_prep.DataError, match="fails its checksum"):
        list(beam_prep.read(tmp_path))


@pytest.mark.parametrize("format", ["webdataset", "yolo"])
def test_the_report_shows_a_pack_with_its_classes(format, rich, tmp_path):
    pack(rich[0], tmp_path / "out", format=format, set={"labels": ["boxes", "segments"]})
    write_report(str(tmp_path / "out"), str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text()
    assert "photo 3.v2.jpg" in page and "no: dog" in page and page.count("data:image/png") >= 4


@pytest.mark.parametrize("format", PACK_FORMATS)
def test_the_bytes_do_not_depend_on_where_the_input_lies(format, tmp_path):
    for place in ("one", "another/deeper"):
        labelled.make(tmp_path / place, EVERY_KIND, count=3)
        pack(tmp_path / place, tmp_path / f"{place}.out", format=format)
    assert digests(tmp_path / "one.out") == digests(tmp_path / "another/deeper.out")


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("tf-detection", {"format": "yolo"}, "is for whole samples.*tfrecord, bin"),
        ("pack", {"set": {"labels": "box"}}, "among mask, boxes.*got 'box'"),
        ("pack", {"format": "bin"}, "does not keep samples whole"),
        ("pack", {"format": "tfrecord", "compression": "gzip"}, "not for packs"),
        ("pack", {"format": "parquet", "dali_index": True}, "--dali-index is for"),
        ("ocrnet", {"format": "bin", "compression": "gzip"}, "--compression is for"),
        ("tf-detection", {"compression": "gzip", "dali_index": True}, "DALI cannot index"),
    ],
)
def test_an_option_that_the_format_cannot_honour_is_refused(recipe, options, message, tmp_path):
    with pytest.raises(beam_prep.UsageError, match=message):
        beam_prep.Job(recipe, input=tmp_path, **options)


def test_the_manifest_says_once_which_labels_were_left_out(rich, made, tmp_path):
    manifest = pack(rich[0], tmp_path / "coco", format="coco")
    assert manifest["left_out"] == ["label", "mask", "text"]
    manifest = write("tf-detection", made.coco, tmp_path / "records")
    assert (manifest["left_out"], manifest["format_version"]) == (["segments"], 1)


@pytest.mark.parametrize("name", ["coco", "voc_raccoon", "voc_bccd", "yolo_coco8_seg"])
def test_a_pack_of_photos_is_within_a_tenth_of_its_input(name, data, tmp_path):
    splits = {
        "coco": ["train", "val"],
        "voc_raccoon": ["test"],
        "voc_bccd": ["train", "val", "test"],
    }
    for split in splits.get(name, ["train", "val"]):
        write("pack", data / name, tmp_path / split, split=split)
    before, after = (
        sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        for folder in (data / name, tmp_path)
    )
    assert 0.9 < after / before < 1.1


@pytest.mark.parametrize("format", CONTAINERS)
def test_a_merged_pack_may_have_samples_without_a_mask(format, made, tmp_path):
    photos = save(tmp_path / "photos/a.jpg", picture(20, 20)).parent
    options = {"format": format, "shards": 1, "split": "val"}
    write("pack", [photos, made.cityscapes, made.coco / "train"], tmp_path / "out", **options)
    masks = [batch["mask"][0][:4] for batch in beam_prep.read(tmp_path / "out")]
    assert masks == [b""] + [b"\x89PNG"] * 6 + [b""] * 8
