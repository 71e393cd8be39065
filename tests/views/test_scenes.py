"""What comes back from the shards, against the samples that went in."""

import numpy as np
import pytest
import yaml
from PIL import Image

import beam_prep
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.in_process import references_of
from beam_prep._recipes import builtin_path
from beam_prep._reports.report import write_report
from beam_prep._reports.scenes import SceneReader
from beam_prep._samples.batch_decoder import decode
from beam_prep._samples.batches import augment
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.support.running import write

PADDED = {"split": "train", "batch_size": 3, "remainder": "pad"}
SMALL = PADDED | {"set": {"size": 64}}
CASES = [
    ("yolov3-val", "boxes", PADDED | {"set": {"input_shape": [96, 128]}}),
    ("ssd-eval", "boxes", SMALL | {"store_images": "png", "format": "bin"}),
    ("paddle-yolo-eval", "boxes", SMALL | {"store_images": "uint8"}),
    ("paddle-yolo-train", "boxes", PADDED | {"set": {"size": 64, "sizes": [64]}}),
    ("rcnn-train", "boxes", {"set": {"size": None, "max_size": None, "masks": True}}),
    ("tf-detection", "boxes", {"set": {"masks": True}, "compression": "gzip"}),
    ("tf-segmentation", "masks", {}),
    ("tf-classification", "classes", {}),
    ("ocrnet", "masks", {"set": {"aipp": True}}),
    ("danet-test", "masks", {"split": "val"}),
    ("ctc-test", "text", {"batch_size": 16, "remainder": "pad"}),
]


def round_trip(recipe, source, output, **options):
    manifest = write(recipe, source, output, **options)
    reader = SceneReader(manifest["recipe"], manifest["classes"], manifest["class_ids"])
    scenes = [scene for batch in beam_prep.read(output) for scene in reader.scenes(batch)]
    job = beam_prep.Job(recipe, input=source, **options)
    batches = plan_batches(job, references_of(job))
    samples = [
        one
        for batch in batches
        for one in augment(decode(batch, job.recipe), job.recipe, job.settings).samples
    ]
    assert len(samples) == manifest["counts"]["written"] > 0
    return list(zip(scenes, samples, strict=True))


def edited(name, folder, **sections):
    document = yaml.safe_load(builtin_path(name).read_bytes()) | sections
    (folder / "own.yaml").write_text(yaml.safe_dump(document))
    return folder / "own.yaml"


@pytest.mark.parametrize(("recipe", "kind", "options"), CASES, ids=[case[0] for case in CASES])
def test_every_arrangement_is_undone(recipe, kind, options, inputs, tmp_path):
    for scene, sample in round_trip(recipe, inputs[kind], tmp_path, **options):
        assert (scene.key, scene.text or "", scene.label) == (sample.key, sample.text, sample.label)
        np.testing.assert_array_equal(scene.image, sample.image)
        np.testing.assert_array_equal(scene.mask, sample.mask)
        assert len(scene.objects) == len(sample.objects)
        for row, box in enumerate(sample.objects.boxes):
            errors = abs(scene.objects.boxes - box).max(axis=1)
            # A YOLO cell holds the centre in whole pixels.
            assert errors.min() <= (0.501 if recipe == "yolov3-val" else 0.001)
            assert scene.objects.classes[errors.argmin()] == sample.objects.classes[row]
            outlines = scene.objects.segments[errors.argmin()], sample.objects.segments[row]
            assert np.array_equal(*(segment_bitmap(one, sample.size) for one in outlines))


def test_rcnn_boxes_are_resized_with_the_tensor(inputs, tmp_path):
    options = {"split": "train", "set": {"size": 150}}
    for scene, sample in round_trip("rcnn-eval", inputs["boxes"], tmp_path, **options):
        zoom = 150 / min(sample.size)
        np.testing.assert_allclose(scene.objects.boxes, sample.objects.boxes * zoom, rtol=1e-5)


def test_a_multi_label_pack_shows_all_of_its_classes(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        Image.new("RGB", (8, 8)).save(tmp_path / "in" / f"{name}.png")
    rows = "file,cat,dog,owl", "a.png,1,0,1", "b.png,0,1,0", "c.png,0,0,0"
    (tmp_path / "in/labels.csv").write_text("\n".join(rows))
    pairs = round_trip("pack", tmp_path / "in", tmp_path / "out", shuffle=False)
    assert [scene.label_weights for scene, _ in pairs] == [{0: 1, 2: 1}, {1: 1}, {}]


def test_renamed_fields_and_plain_classes(inputs, tmp_path):
    sections = {"arrangement": "classification", "fields": {"label": "image", "y": "label"}}
    recipe = edited("tf-classification", tmp_path, **sections)
    for scene, sample in round_trip(recipe, inputs["classes"], tmp_path / "out"):
        assert scene.label == sample.label
        np.testing.assert_array_equal(scene.image, sample.image)


@pytest.mark.parametrize(("recipe", "kind", "options"), CASES, ids=[case[0] for case in CASES])
def test_any_one_field_may_be_left_out(recipe, kind, options, inputs, tmp_path):
    manifest = write(recipe, inputs[kind], tmp_path / "all", limit=2, **options)
    batch, fields = next(beam_prep.read(tmp_path / "all")), manifest["recipe"]["fields"]
    for omitted in fields:
        kept = manifest["recipe"] | {"fields": {n: n for n in fields if n != omitted}}
        scenes = SceneReader(kept, manifest["classes"], manifest["class_ids"]).scenes(batch)
        assert [scene.key for scene in scenes] == list(filter(None, batch["key"]))
    without_picture = edited(recipe, tmp_path, fields=list(fields)[1:], bin_names={})
    write(without_picture, inputs[kind], tmp_path / "out", limit=2, **options)
    write_report(str(tmp_path / "out"), str(tmp_path / "a.html"))
    assert "image not stored" in (tmp_path / "a.html").read_text("utf-8")
