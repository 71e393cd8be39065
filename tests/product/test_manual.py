"""What the README and the docs show really works. manual.py tells which blocks are run."""

import ast
import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from itertools import takewhile
from urllib.parse import unquote

import pytest

import beam_prep
from beam_prep._check.problems import SUSPICIONS
from beam_prep._cli.arguments import parse
from beam_prep._recipes import NAMES
from beam_prep._runners.options import pipeline_options
from tests.product import manual
from tests.product.manual import FENCED, PAGES, PROJECT, blocks_of
from tests.support.running import cli

LANGUAGES = {"bash", "python", "sh", "text", "yaml", "json", "toml", "xml", "mermaid"}


def commands_of(page):
    """The arguments of each `beam-prep` in the blocks that are not run."""
    script = "".join(block.text for block in blocks_of(page) if block.language == "sh")
    script = re.sub(r"\\\n|\$\(.*?\)", " ", script)
    command = r"(?:^|&& |\| ) *(?:\w+=\S+ )*(?:beam-prep|\./run\.sh) (?!test|lint|benchmark)(.*)"
    lines = (shlex.split(line, comments=True) for line in re.findall(command, script, re.M))
    return [
        list(takewhile(lambda word: not re.match(r"2?[|>&;]", word), words))
        for words in lines
        if words and words[0] not in ("--help", "--version") and words[-1] != "--help"
    ]


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links_of(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages_with(content):
    pages = [page for page in PAGES if content(page)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Where `beam-prep demo` has run, once for all of pytest's processes."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    (folder := shared / "after-demo").mkdir(exist_ok=True)
    with open(shared / "demo.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "out/demo/report.html").exists():
            cli("demo", cwd=folder)
    return folder


@pages_with(lambda page: any(block.is_run for block in blocks_of(page)))
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "project")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, manual.__file__, page],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    shutil.rmtree(folder)


@pages_with(commands_of)
def test_the_other_commands_parse(page, monkeypatch):
    monkeypatch.setattr("apache_beam.io.filesystems.FileSystems._pipeline_options", None)
    for words in commands_of(page):
        _, arguments = parse(words)
        pipeline_options(arguments.get("beam_args", []))
        if recipe := arguments.get("recipe"):
            assert recipe in (*NAMES, "RECIPE") or recipe.endswith(".yaml"), words


@pages_with(blocks_of)
def test_no_block_escapes_by_its_language(page):
    assert {block.language for block in blocks_of(page)} <= LANGUAGES


@pages_with(links_of)
def test_relative_links_resolve(page):
    for link in links_of(page):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor and target.suffix == ".md":
            assert anchor in anchors_of(target), link


def test_the_readme_links_every_page():
    readme, *others = PAGES
    assert {f"docs/{page.name}" for page in others} <= set(links_of(readme))


def test_every_public_name_is_in_the_python_page():
    quoted = set(re.findall(r"`(\w+)", prose_of(PROJECT / "docs/python.md")))
    assert set(beam_prep.__all__) - quoted == set()


def test_the_table_of_findings_has_the_reasons_of_the_code():
    rows = re.findall(r"^\| (`[^|]*)\|", prose_of(PROJECT / "docs/findings.md"), re.M)
    listed = set(re.findall(r"\w+", " ".join(rows)))
    files = [*PROJECT.glob("beam_prep/_*/**/*.py"), *PROJECT.glob("transforms/**/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    makers = re.compile(r"(.*\.)?(BadSample|Skip|Change|Objection|Suspicion|[Nn]ote|take_out)")
    made = {
        argument.value
        for node in nodes
        if isinstance(node, ast.Call) and makers.fullmatch(ast.unparse(node.func))
        for argument in node.args
        if isinstance(argument, ast.Constant) and re.fullmatch(r"[a-z]\w+", str(argument.value))
    }
    assert len(made) > 50
    assert {*made, *SUSPICIONS} - listed == set()
    assert listed - {node.value for node in nodes if isinstance(node, ast.Constant)} == set()
