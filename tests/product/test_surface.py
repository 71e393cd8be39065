"""Code and commands written for version 1 keep working: a release may only add."""

from itertools import takewhile
from pathlib import Path

import pytest
import yaml

from tests.product.surface import command_surface, python_surface, recipe_surface

PINNED = yaml.safe_load(Path(__file__).with_name("surface.yaml").read_bytes())


def takes_every_call(old, new):
    if old is None or new is None:
        return old == new
    positional = list(takewhile(lambda one: not one.startswith("*"), old))
    return (
        new[: len(positional)] == positional
        and set(old) - {"*"} <= set(new)
        and all("=" in one or one.startswith("*") for one in set(new) - set(old))
    )


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("a b=1 c=0 * d=2 e=3", True),
        ("a c=0 b=1 * d=2", False),
        ("a b=0 * d=2", False),
        ("a * b=1 d=2", False),
        ("a b=1", False),
        ("a b=1 * d=2 e", False),
    ],
)
def test_what_counts_as_only_adding(new, is_compatible):
    assert takes_every_call("a b=1 * d=2".split(), new.split()) == is_compatible


def test_python_names_and_signatures():
    now = python_surface()
    assert set(PINNED["python"]) <= set(now)
    pinned = PINNED["python"].items()
    assert not {
        name: (old, now[name]) for name, old in pinned if not takes_every_call(old, now[name])
    }


@pytest.mark.parametrize(
    ("part", "describe"), [("commands", command_surface), ("recipes", recipe_surface)]
)
def test_flags_and_recipe_parameters(part, describe):
    now = describe()
    assert set(PINNED[part]) <= set(now)
    assert not [
        (name, one) for name in PINNED[part] for one in {*PINNED[part][name]} - {*now[name]}
    ]
