import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep import DataError, Job, RunError, UsageError
from beam_prep._reports import preview
from beam_prep._reports.drawing import class_colour, draw
from beam_prep._reports.first_samples import first_samples
from beam_prep._reports.preview import write_preview
from beam_prep._reports.preview_choice import Choice
from beam_prep._reports.scenes import SceneReader
from beam_prep._reports.text_rendering import fit_line
from beam_prep._samples import decoding
from beam_prep.transforms import Objects
from beam_prep.transforms._scene import Scene
from tests.support import datasets, messy
from tests.support.running import write

MIXUP = {"batch_size": 2, "seed": 4, "set": {"size": 64, "sizes": [32, 64, 96]}}


def assert_after_is_written(job, output, manifest):
    reader = SceneReader(manifest["recipe"], manifest["classes"], manifest["class_ids"])
    written = [scene for batch in beam_prep.read(output) for scene in reader.scenes(batch)]
    pairs = first_samples(job, 5).pairs
    for (before, after, _), scene in zip(pairs, written[:5], strict=True):
        assert (before.key, after.key, after.text) == (scene.key, scene.key, scene.text)
        np.testing.assert_array_equal(after.image, scene.image)
        np.testing.assert_array_equal(after.mask, scene.mask)
        np.testing.assert_array_equal(after.objects.boxes, scene.objects.boxes)
    [chosen] = first_samples(job, 1, keys={written[3].key}).pairs
    np.testing.assert_array_equal(chosen.after.image, written[3].image)


def test_after_is_what_a_run_on_beam_wrote(tmp_path):
    source = datasets.coco(tmp_path / "in")
    (source / "train/0003.jpg").write_bytes(b"not an image")
    options = MIXUP | {"input": source, "max_rejected": 1}
    manifest = beam_prep.run("paddle-yolo-train", output=tmp_path / "out", workers=1, **options)
    assert_after_is_written(Job("paddle-yolo-train", **options), tmp_path / "out", manifest)


@pytest.mark.parametrize(
    ("recipe", "kind", "options"),
    [
        ("paddle-yolo-train", "boxes", MIXUP | {"replicas": 2, "epochs": 2}),
        ("yolov3-train", "boxes", {"batch_size": 3, "set": {"input_shape": 128}}),
        ("mosaic-train", "boxes", {"batch_size": 2, "set": {"size": 64}}),
        ("danet-train", "masks", {"split": "val", "set": {"base_size": 32, "crop_size": 24}}),
        ("ctc-train", "text", {"batch_size": 13, "store_images": "jpeg", "label_total": "mean"}),
    ],
)
def test_after_is_what_is_written(recipe, kind, options, inputs, tmp_path):
    manifest = write(recipe, inputs[kind], tmp_path, **options)
    assert_after_is_written(Job(recipe, input=inputs[kind], **options), tmp_path, manifest)


def test_only_what_is_shown_is_decoded(inputs, tmp_path, monkeypatch):
    decoded, real = [], decoding.open_image
    monkeypatch.setattr(decoding, "open_image", lambda *a: decoded.append(a) or real(*a))
    job = Job("ctc-test", input=inputs["text"], batch_size=1, max_rejected=3)
    assert write_preview(job, str(tmp_path / "a.png"), 3) == len(decoded) == 3


def test_a_set_too_small_for_a_batch_is_drawn_without_beam(inputs, tmp_path):
    script = (
        "import sys; from beam_prep._cli import main; "
        "sys.exit(main(sys.argv[1:]) or 'apache_beam' in sys.modules)"
    )
    arguments = ["ssd-train", "--input", inputs["boxes"], "--output", tmp_path / "a.png"]
    command = [sys.executable, "-c", script, "preview", *arguments, "--count", "20"]
    assert b"Drew 8 samples" in subprocess.check_output(command)
    colours = {colour for _, colour in Image.open(tmp_path / "a.png").getcolors(1 << 24)}
    assert {class_colour(number) for number in range(3)} <= colours


def test_bad_samples_count_against_max_rejected(tmp_path):
    source = datasets.class_folders(tmp_path)
    for name in ("ant/0.jpg", "ant/2.jpg"):
        (source / name).write_bytes(b"not an image")
    for allowed in (0, 1):
        with pytest.raises(DataError, match=r"(?s)ant/0\.jpg.*--max-rejected"):
            first_samples(Job("tf-classification", input=source, max_rejected=allowed), 2)
    pairs = first_samples(Job("tf-classification", input=source, max_rejected=2), 2).pairs
    assert [pair.after.key for pair in pairs] == ["ant/4.jpg", "bee/1.jpg"]


def test_mistakes(inputs, tmp_path):
    job = Job("tf-classification", input=inputs["classes"])
    with pytest.raises(UsageError, match="--count"):
        write_preview(job, str(tmp_path / "a.png"), 0)
    with pytest.raises(UsageError, match=r"\.png"):
        write_preview(job, str(tmp_path / "a.json"), 1)
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(RunError, match=r"cannot write .*folder\.png"):
        write_preview(job, str(tmp_path / "folder.png"), 1)


def test_labels_are_drawn_where_they_are():
    mask = np.zeros((50, 100), np.uint8)
    mask[:, 80:] = 2
    outline = (np.array([[10.0, 20], [60, 20], [10, 45]]),)
    objects = Objects.of([10, 20, 60, 45], 1, segments=[outline])
    labels = draw(Scene("a", None, objects, mask), "abc", (200, 200)).labels
    assert labels.getpixel((120, 70)) == (*class_colour(1), 255)
    found = [labels.getpixel(place)[:3] for place in ((35, 55), (105, 80), (180, 50))]
    assert found == [class_colour(1), class_colour(0), class_colour(2)]


@pytest.mark.parametrize("name", ["猫", "قطة", "кот", "a\nb\0", "\udcff", "🐈" * 500], ids=range(6))
def test_any_name_fits_on_one_line(name):
    line = fit_line(name, 12, 90)
    assert 0 < line.width <= 90
    assert line.text.isprintable()
    draw(Scene("a", None, Objects.of([0, 0, 9, 9])), [name], (64, 64))


def test_points_and_turned_boxes_are_drawn_where_they_are():
    corners = [[[50, 10], [90, 50], [50, 90], [10, 50]]]
    points = [[[40, 50, 2], [60, 50, 1], [50, 70, 0]]]
    objects = Objects.of([10, 10, 90, 90], 5, keypoints=points, corners=corners)
    labels = draw(Scene("a", None, objects, stated_size=(100, 100)), "abcdef", (200, 200)).labels
    assert labels.getpixel((140, 140)) == (*class_colour(5), 255)
    assert labels.getpixel((180, 180))[3] == 0  # A corner of the upright box.
    assert labels.getpixel((80, 100)) == (*class_colour(0), 255)
    assert (labels.getpixel((120, 100))[3], labels.getpixel((123, 100))[:3]) == (0, class_colour(1))
    assert labels.getpixel((100, 140))[3] == 0


def drawn_keys(job, choice, monkeypatch, tmp_path, **options):
    drawn = []
    monkeypatch.setattr(preview, "sheet_file", lambda _, pairs, __: drawn.extend(pairs) or b"")
    write_preview(job, str(tmp_path / "a.png"), choice=choice, **options)
    return [pair.before.key for pair in drawn]


def test_samples_are_chosen_by_key_class_or_finding(tmp_path, monkeypatch):
    source = messy.shapes(tmp_path / "in")
    job = Job("pack", input=source, all_splits=True)

    def keys(**choice):
        return drawn_keys(job, Choice(**choice), monkeypatch, tmp_path, has_recipe=False)

    wanted = ["images/val/v1", "images/train/t2"]
    assert keys(keys=wanted) == ["[val] images/val/v1", "[train] images/train/t2"]
    assert keys(class_name="Cat") == ["[train] images/train/t3"]
    problems = messy.audit(source, tmp_path).problems
    assert keys(finding="split_leak", problems=problems)[:2] == [
        "[val] images/val/leak",
        "[train] images/train/t0",
    ]
    assert keys(finding="corrupt_image", problems=problems) == ["[train] images/train/cut"]
    for choice, message in [
        ({"keys": ["images/val/v1x"]}, "did you mean 'images/val/v1'"),
        ({"class_name": "dgo"}, "did you mean 'dog'"),
        ({"finding": "tiny", "problems": problems}, "did you mean 'tiny_box'"),
        ({"finding": "empty_mask", "problems": problems}, "finds no empty_mask"),
        ({"finding": "similar_classes", "problems": problems}, "not about samples"),
    ]:
        with pytest.raises(beam_prep.BeamPrepError, match=message):
            keys(**choice)


def test_a_class_is_looked_for_in_masks(tmp_path, monkeypatch):
    source = datasets.cityscapes(tmp_path / "in")
    masks = sorted(source.rglob("*labelIds.png"))
    trucks = [path.name[:-20] for path in masks if (np.asarray(Image.open(path)) == 27).any()]
    job = Job("danet-val", input=source, set={"base_size": 32, "crop_size": 24})
    keys = drawn_keys(job, Choice(class_name="truck"), monkeypatch, tmp_path)
    assert 0 < len(trucks) < len(masks)
    assert [key.rpartition("/")[2] for key in keys] == trucks


def test_only_our_own_or_an_empty_file_is_replaced(tmp_path):
    source = datasets.class_folders(tmp_path / "in")
    job, photo = Job("tf-classification", input=source), tmp_path / "photo.png"
    before = datasets.save(photo, datasets.picture(8, 8)).read_bytes()
    with pytest.raises(UsageError, match=r"photo\.png exists.*--overwrite"):
        write_preview(job, str(photo), 1)
    assert photo.read_bytes() == before
    (tmp_path / "empty.png").touch()
    assert write_preview(job, str(tmp_path / "empty.png"), 1) == 1
    assert write_preview(job, str(photo), 1, overwrite=True) == 1
    assert write_preview(job, str(photo), 2) == 2
