import pytest

from beam_prep._storage.archives import copies


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """Where this test's unpacked copies go."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    yield folder
    copies.remove_unless_in_use()
