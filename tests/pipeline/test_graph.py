"""The public transforms in pipelines of a user's own, and the whole graph on real workers."""

import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

import beam_prep as bp
from beam_prep._beam.graphs import prepare
from tests.support import datasets
from tests.support.running import digests, write

MIXUP = {"batch_size": 2, "epochs": 2, "shards": 5, "set": {"size": 64, "sizes": [32, 64]}}


def pipeline(**runner):
    return beam.Pipeline(FnApiRunner(**runner), PipelineOptions([]))


def encoded(references, job):
    return references | bp.PlanBatches(job) | bp.Decode(job) | bp.Augment(job) | bp.Encode(job)


@pytest.fixture(scope="module")
def expected(made, tmp_path_factory):
    output = tmp_path_factory.mktemp("expected")
    write("paddle-yolo-train", made.coco, output, **MIXUP)
    return digests(output)


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_any_number_of_workers_writes_the_same_bytes(made, expected, tmp_path, workers):
    manifest = bp.run(
        "paddle-yolo-train", input=made.coco, output=tmp_path, workers=workers, **MIXUP
    )
    assert digests(tmp_path) == expected
    assert manifest["counts"] == {
        "listed": 16,
        "written": 16,
        "skipped": 0,
        "padded": 0,
        "batches": 8,
    }


@pytest.mark.parametrize("recipe", ["pack", "detect-val"])
def test_beam_decodes_no_more_than_a_plain_loop(recipe, tmp_path, decodings):
    """Beam measures some of the elements between steps, which must not make their pixels."""
    options = {"input": datasets.coco(tmp_path / "coco"), "batch_size": 2, "set": {"size": 16}}
    options["split"] = "train"
    write(recipe, output=tmp_path / "loop", **options)
    in_a_loop = sorted(decodings)
    decodings.clear()
    job = bp.Job(recipe, output=tmp_path / "beam", **options)
    with pipeline() as p:
        prepare(p, job)
    assert in_a_loop
    assert sorted(decodings) == in_a_loop


def test_another_seed_writes_other_bytes(made, expected, tmp_path):
    write("paddle-yolo-train", made.coco, tmp_path, seed=1, **MIXUP)
    shards = {name: one for name, one in digests(tmp_path).items() if name.endswith(".tfrecord")}
    assert len(shards) == MIXUP["shards"]
    assert all(digest != expected[name] for name, digest in shards.items())


@pytest.mark.parametrize("resumable", [True, False])
def test_repeating_every_bundle_changes_nothing(made, expected, tmp_path, resumable):
    job = bp.Job("paddle-yolo-train", input=made.coco, output=tmp_path, max_rejected=1, **MIXUP)
    with pipeline(bundle_repeat=1) as p:
        if resumable:
            prepare(p, job)
        else:
            encoded(p | bp.ReadListing(job), job) | bp.WriteShards(job) | bp.WriteManifest(job)
    assert digests(tmp_path) == expected


def test_a_pipeline_that_shuffles_must_regroup(made, expected, tmp_path):
    job = bp.Job("paddle-yolo-train", input=made.coco, output=tmp_path, **MIXUP)

    def run(regroup):
        with pipeline() as p:
            batches = encoded(p | bp.ReadListing(job), job) | beam.combiners.ToList()
            backwards = batches | beam.FlatMap(lambda all: all[::-1]).with_output_types(bp.Batch)
            backwards | bp.WriteShards(job, regroup=regroup) | bp.WriteManifest(job)

    with pytest.raises(Exception, match=r"was due.*regroup=True"):
        run(regroup=False)
    assert not (tmp_path / "manifest.json").exists()
    run(regroup=True)
    assert digests(tmp_path) == expected


def test_own_steps_fit_between_ours_and_counters_count(made, tmp_path):
    job = bp.Job("danet-test", input=made.cityscapes, output=tmp_path, batch_size=2)

    def darken(batch):
        return batch.replace(samples=[one.replace(image=one.image * 0) for one in batch.samples])

    p = pipeline()
    references = (
        p | bp.ReadListing(job) | beam.Filter(lambda one: "ulm" in one.key) | bp.Screen(job)
    )
    samples = references | bp.PlanBatches(job) | bp.Decode(job) | beam.Map(darken)
    samples | bp.Encode(job) | bp.WriteShards(job) | bp.WriteManifest(job)
    found = p.run().metrics().query(MetricsFilter().with_namespace("beam_prep"))["counters"]

    counters = {counter.key.metric.name: counter.result for counter in found}
    assert (
        counters.items() >= {"listed": 6, "decoded": 3, "encoded": 3, "batches_written": 2}.items()
    )
    batches = list(bp.read(tmp_path))
    assert [len(batch["key"]) for batch in batches] == [2, 1]
    assert not any(batch["image"].any() for batch in batches)
    # The command must not take those shards for its own.
    bp.run("danet-test", input=made.cityscapes, output=tmp_path, batch_size=2, overwrite=True)
    assert [batch["image"].any() for batch in bp.read(tmp_path)] == [True] * 3


def test_references_may_come_from_anywhere(made):
    job = bp.Job("ssd-test", input=made.coco, batch_size=2)
    files = sorted(made.coco.rglob("*.jpg"))[:3]
    with pipeline() as p:
        listed = p | beam.Create(
            [bp.Reference(f.stem, bp.File(str(f), f.stat().st_size)) for f in files]
        )
        shapes = encoded(listed, job) | beam.Map(lambda b: (b.number, b.fields["image"].shape))
        assert_that(shapes, equal_to([(0, (2, 3, 300, 300)), (1, (1, 3, 300, 300))]))


def test_a_step_that_loses_samples_fails_the_job(made, tmp_path):
    job = bp.Job("danet-test", input=made.cityscapes, output=tmp_path, batch_size=2)
    with pytest.raises(Exception, match="has 1 samples instead of 2"), pipeline() as p:
        decoded = p | bp.ReadListing(job) | bp.PlanBatches(job) | bp.Decode(job)
        decoded | beam.Map(lambda b: b.replace(samples=b.samples[1:])) | bp.Encode(job)
