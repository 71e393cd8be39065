"""PaddleOCR's and ICDAR's regions of text."""

import json

import pytest

from tests.sources.reading import JPEG, lay_out, read

QUAD = [[4, 6], [40, 8], [40, 20], [4, 18]]
LINE = "4,6,40,8,40,20,4,18"


def words(found):
    [sample] = found.samples.values()
    return [one.get("text") for one in sample.objects.attributes]


@pytest.mark.parametrize("name", ["photos/Label.txt", "train_label.txt"])
def test_paddleocr(tmp_path, name):
    regions = [
        {"transcription": "café, 2", "points": QUAD, "difficult": False},
        {"transcription": "###", "points": QUAD},
        {"transcription": "bent", "points": [*QUAD, [2, 12]], "key_cls": "title"},
    ]
    files = {name: f"photos/my a.jpg\t{json.dumps(regions)}\n", "photos/my a.jpg": JPEG}
    found = read(lay_out(tmp_path, files), "pack")
    [sample] = found.samples.values()
    assert (words(found), found.skips) == (["café, 2", None, "bent"], {})
    assert (found.dataset.classes, sample.objects.classes.tolist()) == (
        ("text", "title"),
        [0, 0, 1],
    )
    assert sample.objects.crowd.tolist() == [False, True, False]
    assert sample.objects.corners[0].tolist() == QUAD
    assert len(sample.objects.segments[2][0]) == 5


def test_ppocrlabels_crops_are_no_second_dataset(tmp_path):
    regions = json.dumps([{"transcription": "a", "points": QUAD}])
    files = {f"crop_img/{n}.jpg": JPEG for n in range(12)} | {"a.jpg": JPEG}
    files |= {"Label.txt": f"x/a.jpg\t{regions}", "rec_gt.txt": "crop_img/0.jpg\ta"}
    found = read(lay_out(tmp_path, files), "pack")
    assert (words(found), found.dataset.left_out) == (["a"], ("the word crops in crop_img/",))
    assert read(tmp_path / "rec_gt.txt", "ctc-test").texts == {"crop_img/0.jpg": "a"}


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (f"\ufeff{LINE},EXIT\r\n", "EXIT"),
        (f"{LINE},1,000", "1,000"),
        (f"{LINE},2015", "2015"),
        (f"{LINE},Korean,출구", "출구"),
        ('4 6 40 20 "say \\"hi\\""', 'say "hi"'),
        ('4, 6, 40, 20, "2013"', "2013"),
        ("4,6,20,7,40,8,40,20,20,19,4,18,####bent", "bent"),
    ],
)
def test_icdar_lines(tmp_path, line, text):
    found = read(lay_out(tmp_path, {"gt/gt_img_1.txt": line, "images/img_1.jpg": JPEG}), "pack")
    assert (found.boxes, words(found)) == ({"images/img_1": [("text", 4, 6, 40, 20)]}, [text])


def test_icdar_as_it_is_downloaded(tmp_path):
    files = {
        "ch4_training_images/img_1.jpg": JPEG,
        "ch4_training_localization_transcription_gt/gt_img_1.txt": f"{LINE},one",
        "ch4_test_images/img_1.jpg": JPEG,
        "Challenge4_Test_Task1_GT/gt_img_1.txt": f"{LINE},two\n{LINE},###",
    }
    found = read(lay_out(tmp_path, files), split="test")
    assert (list(found.samples), words(found)) == (["ch4_test_images/img_1"], ["two", None])
    assert list(read(tmp_path, split="train").samples) == ["ch4_training_images/img_1"]


def test_words_are_not_taken_for_dotas_classes(tmp_path):
    files = {"labels/a.txt": f"{LINE},TOTAL", "images/a.jpg": JPEG}
    assert read(lay_out(tmp_path, files)).dataset.classes == ("text",)
    lay_out(tmp_path, {"labels/a.txt": f"{LINE},ship,0"})
    assert read(tmp_path).dataset.classes == ("ship",)
