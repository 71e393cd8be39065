import pytest
import yaml

import beam_prep
from beam_prep._cli import main
from beam_prep._recipes import NAMES
from tests.support import datasets
from tests.support.running import cli, digests, prepare, write

OWN_MODULE = """
import beam_prep


def fill(sample, rng, level):
    return sample.replace(image=sample.image * 0 + level)


class Add:
    def __init__(self, amount):
        self.amount = amount

    def __call__(self, sample, rng):
        return sample.replace(image=sample.image + self.amount)


def broken(sample, rng):
    return 1 / 0


def source(request):
    names = [f"train/000{n}.jpg" for n in (3, 1)]
    return beam_prep.Listing([beam_prep.Reference(name, request.file(name)) for name in names])
"""
OWN_RECIPE = """
parameters: {level: 5}
operations:
  - resize: {size: 4}
  - my_steps:fill: {level: $level}
  - my_steps:Add: {amount: 2}
image: {dtype: uint8}
arrangement: image_only
fields: {pixels: image}
"""


def printed(capsys, *arguments):
    assert main(["recipes", *arguments]) == 0
    return capsys.readouterr().out


def test_the_list_describes_every_recipe(capsys):
    lines = [line.split(maxsplit=1) for line in printed(capsys).splitlines()]
    assert [name for name, _description in lines] == list(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_printed_recipe_is_the_same_job(capsys, tmp_path, name):
    (tmp_path / "own.yaml").write_text(printed(capsys, name).replace("# fields:", "fields:"))
    own, builtin = (beam_prep.Job(one, input=".") for one in (tmp_path / "own.yaml", name))
    assert own._identity == builtin._identity


def test_a_printed_recipe_saved_on_windows_gives_the_same_shards(capsys, made, tmp_path):
    text = printed(capsys, "ssd-train").replace("\n", "\r\n")
    (tmp_path / "my recipe.yaml").write_bytes(text.encode("utf-8-sig"))
    for recipe, output in ((tmp_path / "my recipe.yaml", "own"), ("ssd-train", "builtin")):
        write(recipe, made.coco, tmp_path / output, batch_size=4)
    assert digests(tmp_path / "own") == digests(tmp_path / "builtin")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"operations": ["random_flp"]},
            "unknown operation 'random_flp'; did you mean 'random_flip'",
        ),
        (
            {"operations": [{"resize": {"sise": 3}}]},
            "resize: unknown parameter 'sise'; did you mean 'size'",
        ),
        ({"operations": ["resize"]}, "resize: it needs `size`"),
        ({"operations": [{"resize": {"size": 3, "filter": "bicubik"}}]}, "did you mean 'bicubic'"),
        ({"operations": [{"resize": {"size": "big"}}]}, "resize: size is 'big'"),
        (
            {"operations": [{"resize": {"size": "$syze"}}], "parameters": {"size": 1}},
            "did you mean 'size'",
        ),
        (
            {"operations": [{"random_flip": {"p": 2}}]},
            "random_flip: p must be between 0 and 1, got 2",
        ),
        ({"operations": [{"random_flip": None, "p": 1}]}, "write an operation as"),
        ({"operations": ["no_such_module:op"]}, "cannot import 'no_such_module'"),
        ({"operations": [{"subprocess:Popen": {"args": "true"}}]}, "is not an operation"),
        ({"operatons": []}, "unknown section 'operatons'; did you mean 'operations'"),
        ({"arrangement": "segmentatio"}, "did you mean 'segmentation'"),
        ({"image": {"std": 0}}, "std must be above 0"),
        ({"fields": ["imag"]}, "unknown field 'imag'; did you mean 'image'"),
        ({"fields": {"../up": "image"}}, "cannot name a folder"),
        ({"fields": {"key": "image"}}, "reserved"),
        ({"bin_names": {"image": "../{}.bin"}}, "bin_names"),
        ({"defaults": {"batchsize": 2}}, "did you mean 'batch_size'"),
        ({"format_version": 2}, "upgrade"),
    ],
)
def test_a_mistake_is_reported_before_the_job_starts(tmp_path, change, message):
    (tmp_path / "own.yaml").write_text(yaml.safe_dump({"arrangement": "image_only"} | change))
    with pytest.raises(beam_prep.UsageError, match=message):
        beam_prep.Job(tmp_path / "own.yaml", input=".")


def test_own_operations_and_sources_run_in_workers_and_edits_are_noticed(made, tmp_path):
    (tmp_path / "my_steps.py").write_text(OWN_MODULE)
    (tmp_path / "own.yaml").write_text(OWN_RECIPE)
    command = (
        "run",
        "own.yaml",
        "--input",
        made.coco,
        "--output",
        "out",
        "--source",
        "my_steps:source",
    )
    cli(*command, "--set", "level=40", "--workers", 2, cwd=tmp_path)
    batches = [(b["key"], set(b["pixels"].flat)) for b in beam_prep.read(tmp_path / "out")]
    assert batches == [(["train/0003.jpg"], {42}), (["train/0001.jpg"], {42})]

    (tmp_path / "my_steps.py").write_text(OWN_MODULE.replace("+ level", "+ level + 1"))
    assert "--overwrite" in cli(*command, "--set", "level=40", cwd=tmp_path, status=1).stderr
    (tmp_path / "own.yaml").write_text(OWN_RECIPE.replace("Add: {amount: 2}", "broken"))
    failure = cli(*command, "--overwrite", cwd=tmp_path, status=1).stderr
    assert (
        "train/0003.jpg" in failure and "ZeroDivisionError" in failure and "my_steps.py:" in failure
    )


def test_every_text_parameter_takes_effect(tmp_path):
    labels = ["Été", "e\u0301", "東京", "tété", "té"]
    dataset = datasets.write_lmdb(tmp_path / "db", datasets.text_records(labels))
    (tmp_path / "alphabet.txt").write_bytes("É\r\né\r\nt\r\n東京\r\n".encode("utf-8-sig"))
    chosen = {"alphabet_file": tmp_path / "alphabet.txt", "lowercase": False, "max_length": 3}
    [batch], findings = prepare(
        "ctc-test", dataset, set=chosen | {"input_shape": [16, 40], "sequence_length": 9}
    )
    assert batch["images"].shape == (3, 3, 16, 40)
    assert batch["labels"].tolist() == [0, 2, 1, 3, 4, 2, 1]
    assert batch["sequence_length"].tolist() == [9] * 3
    assert [finding.reason for finding in findings] == ["foreign_character", "label_too_long"]
    [batch], _ = prepare("ctc-test", dataset, set=chosen | {"normalise": "NFC"})
    assert batch["label_lengths"].tolist() == [3, 1, 2, 2]


@pytest.mark.parametrize(
    ("fit", "size"), [("stretch", (40, 40)), ("letterbox", (40, 40)), ("inside", (20, 40))]
)
def test_tf_records_are_resized_on_request(made, fit, size):
    [batch], _ = prepare("tf-segmentation", made.cityscapes, limit=1, set={"size": 40, "fit": fit})
    assert (batch["image/height"][0], batch["image/width"][0]) == size
    assert batch["image/encoded"][0][16:24] == b"".join(side.to_bytes(4) for side in size[::-1])
