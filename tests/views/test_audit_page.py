import re

import numpy as np

from beam_prep import Job
from beam_prep._check.problems import SUSPICIONS, Problem
from beam_prep._reports import audit_page
from beam_prep._reports.audit_page import write_audit_page
from beam_prep._reports.evidence import close_up
from beam_prep.transforms import Objects
from beam_prep.transforms._scene import Scene
from tests.support import messy
from tests.support.editing import outputs
from tests.support.pages import browse, opened, text_of
from tests.support.scenes import some_scenes, write_coco


def page_of(source, audit, folder):
    write_audit_page(Job("pack", input=source), audit, str(folder / "a.html"), has_recipe=False)
    return (folder / "a.html").read_text("utf-8")


def test_the_worst_comes_first_and_the_data_stays_text_in_a_browser(tmp_path):
    source = messy.shapes(tmp_path / "<marquee>")
    names = ['"><marquee>cat', "{{ 7 * 7 }} 猫", '"><marquee>Cat']
    (source / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}")
    page = page_of(source, messy.audit(source, tmp_path), tmp_path)
    planted = {reason for reason, *_ in messy.PLANTED}
    order = ["corrupt_image", *(one for one in SUSPICIONS if one in planted)]
    order.insert(order.index("missing_class"), "unused_file")
    assert re.findall(r"<p><code>(\w+)</code> ·", page) == order
    leaks = text_of(page, "finding-2")
    assert re.search(r"(?s)--drop-duplicates.*val/leak.*train/t0", leaks)
    facts = browse(page, tmp_path)
    assert sorted(filter(None, facts["classes"])) == sorted(names)
    assert facts["pictures"] == page.count("<figure>") > 30
    assert (set(facts["addresses"]), facts["intruders"], facts["overflows"]) == (
        {"data:"},
        0,
        False,
    )
    assert facts["labels"] == [page.count('<img class="labels"'), 0]


def test_ticked_pictures_are_downloaded_as_a_list_that_exclude_takes(tmp_path):
    scenes, odd = some_scenes(3, ["cat"]), '"><marquee>猫 & co.png'
    source = write_coco(tmp_path / "in", [*scenes[:2], scenes[2]._replace(name=odd)], ["cat"])
    write_coco(source, scenes[:1], ["cat"], "val")  # A leak, under one key.
    page_of(source, messy.audit(source, tmp_path), tmp_path)
    with opened(tmp_path / "a.html", tmp_path) as run:
        assert run("ticked.offsetHeight") == 0
        run("document.querySelectorAll('#finding-1 figure img')[2].click()")
        run("[...document.querySelectorAll('#examples img')].find(i => /猫/.test(i.alt)).click()")
        assert run("document.querySelectorAll('.tick:checked').length") == 3  # One is shown twice.
        assert run("ticked.innerText").startswith("2 ticked")
        run("download.click()", until='"state":"completed"')
    assert (tmp_path / "keys.txt").read_text("utf-8") == f"{odd}\ntrain/000.png\n"
    splits = outputs("pack", source, all_splits=True, exclude=tmp_path / "keys.txt")
    assert [list(one.samples) for one in splits.values()] == [["001.png"], ["000.png"]]


def test_the_page_keeps_to_its_size_however_much_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_page, "PICTURE_BYTES", 400_000)
    source = messy.shapes(tmp_path / "in", is_clean=True)
    audit, long = messy.audit(source, tmp_path), '"&' * 5000
    group = {"others": (long,) * 1000, "other_splits": ("val",) * 1000}
    for reason in SUSPICIONS:
        problem = Problem(
            "suspect", reason, "train", long, long, **group, samples=tuple(audit.examples[:2])
        )
        audit.problems.extend([problem] * 300)
    audit.problems.extend(Problem("skipped", f"{n}{long}", "val", long, long) for n in range(500))
    page = page_of(source, audit, tmp_path).encode()
    pictures = sum(map(len, re.findall(rb'data:image[^"]+', page)))
    assert 200_000 < pictures <= 400_000
    assert len(page) - pictures < 2_000_000


def test_a_close_up_keeps_the_box_on_its_pixels():
    image = np.zeros((400, 600, 3), np.uint8)
    image[396:398, 10:13] = 255
    objects = Objects.of([[0, 0, 300, 300], [10, 396, 13, 398]])
    scene = close_up(Scene("a", image, objects), [[10, 396, 13, 398]])
    [[left, top, right, bottom]] = scene.objects.boxes.astype(int)
    assert scene.size == (36, 48)
    assert scene.image[top:bottom, left:right].sum() == image.sum()
