import pytest

from tests.support.originals import LOADER, load_originals


@pytest.fixture(scope="session")
def originals():
    if not LOADER.exists():
        pytest.skip(f"needs the original scripts in {LOADER.parent}")
    return load_originals()
