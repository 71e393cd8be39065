"""What all commands share: whose option a flag is, and what reaches the terminal."""

import os
import pty
import shlex
import subprocess

import pytest

from beam_prep._cli.arguments import parse
from tests.support import datasets
from tests.support.running import COMMAND, cli

CODES = "\x1b]0;title\x07\x1b[2J\r\x9b"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--source x --input a --input b", {"input": ["a", "b"], "source": "x"}),
        ("--input a --input b --source x", {"input": ["a", "b"], "source": "x"}),
        ("--input a --source x --input b", {"input": [{"input": "a", "source": "x"}, "b"]}),
        (
            "--input a --source x --input b --source=y --images i",
            {
                "input": [{"input": "a", "source": "x"}, {"input": "b", "source": "y"}],
                "images": "i",
            },
        ),
        (
            "--source x --input a --input b --source y",
            {"input": ["a", {"input": "b", "source": "y"}], "source": "x"},
        ),
        (
            "--input a --input b --source y --source y",
            {"input": ["a", {"input": "b", "source": "y"}]},
        ),
    ],
)
def test_an_option_belongs_to_the_input_before_it_or_to_all(flags, expected):
    assert parse(["check", *shlex.split(flags)])[1] == {"recipe": None, "beam_args": [], **expected}


def test_two_values_for_one_input_are_refused(capsys):
    with pytest.raises(SystemExit):
        parse(shlex.split("check --source x --source y --input a --input b"))
    assert "--source is given as x and as y" in capsys.readouterr().err


def test_control_codes_in_names_stay_text_in_results_warnings_and_errors(tmp_path):
    root = datasets.class_folders(tmp_path / "in")
    (root / "ant").rename(root / f"ant{CODES}")
    (root / f"bee/{CODES}.jpg").write_bytes(b"no image")
    results = [
        cli("check", "--input", root, status=1),
        cli("run", "pack", "--input", root, "--dry-run", "--resplit=a=90,b=10", status=1),
        cli("verify", tmp_path / CODES, status=1),
        cli("recipes", "pack", CODES, status=2),
    ]
    for result in results:
        printed = result.stdout + result.stderr
        assert r"\x1b]0;title\x07\x1b[2J\r\x9b" in printed
        assert printed.replace("\n", "").isprintable()


def test_a_terminal_still_gets_a_progress_bar(made):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "check", "--input", made.class_folders]
    sized = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "20"}
    subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=sized, check=True)
    os.close(theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    assert shown.startswith(b"\rchecked: 0 samples")
