"""Input past the limits is refused in little memory, runs no code, and writes nowhere else."""

import json
import os
import pickle
import struct
import subprocess
import sys

import pytest

from beam_prep import DataError
from beam_prep._codecs import limits
from tests.sources.reading import JPEG, coco_json, lay_out, png_chunk, read, voc_object, voc_xml
from tests.support import PROJECT
from tests.support.datasets import text_lmdb
from tests.support.running import write

UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from beam_prep import DataError
from tests.sources.reading import read

root = Path(sys.argv[1])
read(root / "sound")  # Loads the libraries, whose address space is not what is capped.
cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name, options in json.loads(sys.argv[2]).items():
    try:
        found = read(root / name, **options)
        message = " ".join(map(found.detail, found.bad))
    except DataError as error:
        message = str(error)
    print(json.dumps([name, message]))
"""
YAML = "val: .\nnames: [ant]\n"


def huge_png(colour_type):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 13_100, 13_100, 8, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"x") + png_chunk(b"IEND")


def oversized():
    """For each case its files, where a number is the size of a sparse file, and its message."""
    size = JPEG.index(b"\xff\xc0") + 5
    pictures = {
        "JPEG": JPEG[:size] + struct.pack(">HH", 60_000, 60_000) + JPEG[size + 4 :],
        "RGB PNG": huge_png(2),
        "RGBA PNG": huge_png(6),
        "PPM": b"P6 90000 90000 255\n",
    }
    aliases = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12))
    points = [0.5] * (2 * limits.POLYGON_POINTS + 2)
    nested = '{"images": [], "info": ' + "[" * 200_000
    pixels, size, depth, count = "more pixels than", "bytes; the limit", "nests deeper", "more than"
    return {
        name: ({"a.jpg": data, "a.xml": voc_xml()}, pixels) for name, data in pictures.items()
    } | {
        "image file": ({"a.jpg": limits.IMAGE_FILE_BYTES + 1, "a.xml": voc_xml()}, size),
        "XML size": ({"a.xml": limits.SAMPLE_ANNOTATION_BYTES + 1}, size),
        "XML depth": ({"a.xml": voc_xml("<a>" * 70, "</a>" * 70)}, depth),
        "XML of 900,000 levels": ({"a.xml": voc_xml("<a>" * 900_000, "</a>" * 900_000)}, depth),
        "XML elements": ({"a.xml": voc_xml("<a/>" * 4_000_000)}, count),
        "label size": ({"d.yaml": YAML, "a.txt": 1 << 30}, size),
        "class file size": ({"a.xml": voc_xml(), "classes.txt": 1 << 30}, size),
        "YAML size": ({"d.yaml": YAML + "x: [" + "1," * 4_000_000 + "]"}, size),
        "YAML depth": ({"d.yaml": YAML + "x: " + "[" * 100_000}, depth),
        "YAML aliases": ({"d.yaml": YAML + "k0: &k0 [x]\n" + aliases}, count),
        "JSON size": ({"a.json": limits.DATASET_ANNOTATION_BYTES + 1}, size),
        "JSON depth": ({"a.json": nested}, depth),
        "COCO polygon": ({"a.json": coco_json(["a.jpg"], [{"segmentation": [points]}])}, "points"),
        "YOLO polygon": ({"d.yaml": YAML, "a.txt": " ".join(map(str, [0, *points]))}, "points"),
        "index": ({"i": b"\x80\x02]r\xff\xff\xff\x7f."}, "it holds something else"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_limits_hold_under_a_memory_cap(tmp_path):
    cases = oversized()
    lay_out(tmp_path / "sound", {"a.jpg": JPEG, "a.xml": voc_xml(voc_object())})
    for name, (files, _) in cases.items():
        sparse = {file: size for file, size in files.items() if isinstance(size, int)}
        lay_out(tmp_path / name, {"a.jpg": JPEG} | files | dict.fromkeys(sparse, '{"images": ['))
        for file, size in sparse.items():
            os.truncate(tmp_path / name / file, size)
    options = {name: {"set": {"masks": True}} for name in cases}
    options["index"] = {"recipe": "ctc-train", "index": str(text_lmdb(tmp_path / "index", 1) / "i")}
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path, json.dumps(options)]
    result = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    messages = dict(map(json.loads, result.stdout.splitlines()))
    assert {n: messages[n] for n, (_, fact) in cases.items() if fact not in messages[n]} == {}


@pytest.mark.parametrize("value", ['"dog"', 'SYSTEM "file://{}/secret"'])
def test_xml_entities_are_never_expanded(tmp_path, value):
    head = f"<!DOCTYPE annotation [<!ENTITY e {value.format(tmp_path)}>]>"
    lay_out(tmp_path, {"a.xml": head + voc_xml(voc_object("&e;")), "a.jpg": JPEG, "secret": "dog"})
    found = read(tmp_path)
    assert found.dataset.classes == () and "declares XML entities" in found.detail("a")


def test_yaml_builds_no_objects(tmp_path):
    call = f"download: !!python/object/apply:os.mkdir ['{tmp_path}/ran']"
    lay_out(tmp_path, {"data.yaml": YAML + call, "a.jpg": JPEG, "a.txt": ""})
    assert read(tmp_path).boxes == {"a": []}
    assert not (tmp_path / "ran").exists()


def test_a_pickle_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (f"{tmp_path}/ran",)

    lay_out(text_lmdb(tmp_path, 1), {"i": pickle.dumps([1, Call()])})
    with pytest.raises(DataError, match="not a pickled list of plain integers"):
        read(tmp_path, "ctc-train", index=tmp_path / "i")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
def test_no_name_from_a_dataset_leads_out_of_the_output(tmp_path, format):
    split, root = "../../up", tmp_path / "a/b/in"
    files = {"data.yaml": f"{split}: list.txt\nnames: [../../class]", "list.txt": "../../p.jpg"}
    lay_out(root, files), lay_out(tmp_path / "a", {"p.jpg": JPEG, "p.txt": "0 0.5 0.5 0.5 0.5"})
    before, output = set(tmp_path.rglob("*")), tmp_path / "a/b/out"
    assert write("ssd-eval", root, output, split=split, format=format)["counts"]["written"] == 1
    assert set(tmp_path.rglob("*")) - before == {output, *output.rglob("*")}
