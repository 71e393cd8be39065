import os
from types import SimpleNamespace

import pytest
import simplejpeg
from hypothesis import settings

from tests.support import SHARED, datasets

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public datasets."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"needs the real datasets in {SHARED / 'data'}")
    return SHARED / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """CI installs everything, so there a skip would hide a test that never runs."""
    if report.skipped and os.environ.get("BEAM_PREP_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """One generated dataset for each kind of recipe. Copy one before changing it."""
    root = tmp_path_factory.mktemp("made [1]")
    makers = datasets.cityscapes, datasets.coco, datasets.text_lmdb, datasets.class_folders
    return SimpleNamespace(**{make.__name__: make(root / make.__name__) for make in makers})


@pytest.fixture(scope="session")
def inputs(made):
    """The same, by the labels that they supply."""
    return {
        "boxes": made.coco,
        "masks": made.cityscapes,
        "text": made.text_lmdb,
        "classes": made.class_folders,
    }


@pytest.fixture
def decodings(monkeypatch):
    """The height and width that each call of the decoder made."""
    sizes, real = [], simplejpeg.decode_jpeg

    def decode(*arguments, **options):
        if "buffer" in options:
            sizes.append(options["buffer"].shape[:2])
            return real(*arguments, **options)
        pixels = real(*arguments, **options)
        sizes.append(pixels.shape[:2])
        return pixels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", decode)
    return sizes
