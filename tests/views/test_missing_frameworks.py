import importlib
import sys

import pytest


@pytest.mark.parametrize("name", ["torch", "tensorflow"])
def test_a_missing_framework_gives_the_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"beam_prep.{name}", raising=False)
    with pytest.raises(ImportError, match=f"pip install {name}"):
        importlib.import_module(f"beam_prep.{name}")
