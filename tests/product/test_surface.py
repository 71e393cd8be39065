"""Code and commands written for any release keep working: a release may only add."""

from itertools import takewhile

import pytest

from tests.product.surface import PARTS, recorded

RECORDED = recorded()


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


def parts_named(*names):
    cases = [(file, part) for file, parts in RECORDED.items() for part in names if part in parts]
    return pytest.mark.parametrize(("file", "part"), cases)


@parts_named("python", "yaml")
def test_names_and_signatures(file, part):
    pinned, now = RECORDED[file][part], PARTS[part]()
    assert set(pinned) <= set(now)
    assert not {
        name: (old, now[name])
        for name, old in pinned.items()
        if not takes_every_call(old, now[name])
    }


@parts_named("commands", "recipes", "sources")
def test_flags_recipe_parameters_and_sources(file, part):
    pinned, now = RECORDED[file][part], PARTS[part]()
    assert set(pinned) <= set(now)
    assert not [(name, one) for name in pinned for one in {*pinned[name]} - {*now[name]}]


@pytest.mark.parametrize("part", PARTS)
def test_no_name_becomes_public_by_accident(part):
    """Give it an underscore, or record it as surface.py says."""
    known = {name for parts in RECORDED.values() for name in parts.get(part, ())}
    assert set(PARTS[part]()) - known == set()
