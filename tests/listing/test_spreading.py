"""Listing with the work spread out, or in pieces, gives what one plain pass does."""

import json

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

import beam_prep as bp
from beam_prep._dataset.in_process import references_of
from beam_prep._errors import DataError
from beam_prep._job.job import queries_of
from beam_prep._sources import prefetch
from tests.support import datasets

XML = """<annotation><object><name>{}</name>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>{}</xmax><ymax>9</ymax></bndbox></object></annotation>"""


def voc(root, count):
    """Its last file has a class of its own, which comes first in the list; one file is bad."""
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        text = XML.format("ant" if number == count - 1 else "bee", number + 5)
        (root / f"Annotations/{number:03d}.xml").write_text(text[:-1] if number == 3 else text)
        (root / f"JPEGImages/{number:03d}.jpg").write_bytes(b"never decoded")
    return root


def test_the_scan_parses_no_label_file_itself(tmp_path, monkeypatch):
    job = bp.Job("tf-detection", input=voc(tmp_path / "wrapper/set", 20).parent)
    expected = list(references_of(job))
    assert expected[0].dataset.classes == ("ant", "bee") and expected[3].skip.bad

    def parse_none(files):
        assert not list(files)
        return {}

    monkeypatch.setattr(prefetch, "_FILES_IN_TASK", 3)
    monkeypatch.setattr("beam_prep._sources.voc.record.parse_files", parse_none)
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        listed = pipeline | bp.ReadListing(job) | beam.Map(repr)
        assert_that(listed, equal_to(list(map(repr, expected))))


@pytest.mark.parametrize(
    ("recipe", "options", "steps"),
    [
        ("tf-classification", {"input": "in"}, []),
        ("tf-detection", {"input": "in", "source": "coco"}, []),
        ("tf-detection", {"input": "in"}, ["ParseLabels"]),
        ("ctc-train", {"input": "gs://data/in"}, ["Walk"]),
        ("tf-detection", {"input": "in", "images": "s3://data/in"}, ["Walk", "ParseLabels"]),
    ],
)
def test_a_job_has_only_the_steps_that_can_help(recipe, options, steps):
    assert [
        step.name for step in prefetch.steps_for(queries_of(bp.Job(recipe, **options)))
    ] == steps


def in_small_pieces(monkeypatch):
    monkeypatch.setattr("beam_prep._codecs.json_pieces._PIECE", 700)
    monkeypatch.setattr("beam_prep._sources.coco.grouping._BYTES_IN_MEMORY", 1000)


@pytest.mark.parametrize("recipe", ["tf-detection", "rcnn-train"])
def test_real_coco_reads_the_same_in_pieces(data, recipe, monkeypatch):
    job = bp.Job(recipe, input=data / "coco", split="train")
    whole = list(references_of(job))
    in_small_pieces(monkeypatch)
    assert list(references_of(job)) == whole and any(one.objects for one in whole)


def test_a_fault_in_a_late_piece_is_placed_in_the_whole_file(tmp_path, monkeypatch):
    root = datasets.coco(tmp_path / "in")
    path = next(root.rglob("*.json"))
    document = json.loads(path.read_bytes())
    document["annotations"][-1]["bbox"] = "none"
    path.write_text(json.dumps(document))
    in_small_pieces(monkeypatch)
    with pytest.raises(
        DataError, match=rf"annotations\[{len(document['annotations']) - 1}\]\.bbox"
    ):
        list(references_of(bp.Job("tf-detection", input=path)))
