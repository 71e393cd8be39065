"""The package as users get it: from a wheel or a git URL, and far from this checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

import beam_prep
from tests.support import PROJECT
from tests.support.running import digests, write

# Only the copy has this version. The manifest records the driver's, and a worker with another
# one fails the job, so the version in the manifest shows whose code ran in every process.
VERSION = f"{beam_prep.__version__}+copy"
OFFLINE = ["--isolated", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))
} | {"GIT_CONFIG_GLOBAL": os.devnull}


def call(*command, cwd):
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree, because a build leaves files beside its source."""
    source = tmp_path / "source"
    for name in ("beam_prep", "transforms"):
        litter = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / name, source / name, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    marked = source / "beam_prep/__init__.py"
    marked.write_text(marked.read_text().replace(f'"{beam_prep.__version__}"', f'"{VERSION}"'))
    return source


def assert_runs_the_main_job(requirement, dataset, folder):
    venv.create(prefix := folder / "environment", symlinks=True)
    # A path in a .pth file lends the dependencies, but not the hook of the editable beam_prep.
    [packages] = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = [prefix / "bin/python", "-m", "pip", "install", "--ignore-installed", *OFFLINE]
    call(*install, requirement, cwd=folder)

    (project := folder / "project").mkdir()
    (project / "transforms.py").write_text("raise SystemExit('the wrong transforms was imported')")
    options = ["--input", dataset, "--output", "out", "--workers", "3"]
    call(prefix / "bin/beam-prep", "run", "ocrnet", *options, cwd=project)

    manifest = json.loads((project / "out/manifest.json").read_bytes())
    assert manifest["libraries"]["beam-prep"] == VERSION
    assert manifest["counts"]["written"] == 6
    write("ocrnet", dataset, folder / "expected")
    ours, expected = digests(project / "out"), digests(folder / "expected")
    del ours["manifest.json"], expected["manifest.json"]
    assert ours == expected


def test_from_a_wheel(source, made, tmp_path):
    package = {
        f"beam_prep/{path.relative_to(root)}"
        for root, folder in ((source / "beam_prep", "."), (source, "transforms"))
        for path in (root / folder).rglob("*")
        if path.is_file()
    }
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == package
    data = ("py.typed", "_recipes/ocrnet.yaml", "_reports/report.html", "transforms/__init__.py")
    assert shipped > {f"beam_prep/{name}" for name in data}
    assert_runs_the_main_job(wheel, made.cityscapes, tmp_path)


def test_from_a_git_url(source, made, tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "Copy"]):
        call("git", *command, cwd=source)
    assert_runs_the_main_job(f"git+{source.as_uri()}", made.cityscapes, tmp_path)
