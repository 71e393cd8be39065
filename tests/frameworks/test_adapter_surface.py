"""The adapters' part of the public surface. tests/product has the rest, without frameworks."""

import pkgutil

import pytest

from tests.product.surface import parameters_of
from tests.product.test_surface import takes_every_call


@pytest.mark.parametrize(
    ("framework", "name", "released"),
    [
        ("torch", "Dataset", "output rank=None world_size=None * shuffle=False seed=0"),
        ("torch", "Dataset.set_epoch", "self epoch start_step=0"),
        (
            "tensorflow",
            "dataset",
            "output rank=None world_size=None * epoch=None shuffle=False seed=0 start_step=0",
        ),
    ],
)
def test_a_release_only_adds(framework, name, released):
    pytest.importorskip(framework)
    now = parameters_of(pkgutil.resolve_name(f"beam_prep.{framework}:{name}"))
    assert takes_every_call(released.split(), now)
