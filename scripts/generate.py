"""Write the files that follow from declarations in the code: `python -m scripts.generate`."""

import dataclasses
import subprocess
import sys
import types
import typing
from pathlib import Path

from beam_prep._model.settings import OPTIONS, Settings

from . import chart, reference

PROJECT = Path(__file__).parents[1]

_KEYWORDS = '''\
"""Written by scripts/generate.py from the settings, which a type checker cannot do itself."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from .declaration import PathLike


class Options(TypedDict, total=False):
    """`Settings` as keyword arguments. None is the default."""

'''


def keywords() -> str:
    lines = (
        f"    {field.name}: {OPTIONS[field.name].accepts or _spelt(field.type)} | None\n"
        for field in dataclasses.fields(Settings)
    )
    command = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.check_output(
        command, input=_KEYWORDS + "".join(lines), text=True, cwd=PROJECT
    )


def _spelt(annotation: typing.Any) -> str:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        parts = (one for one in typing.get_args(annotation) if one is not types.NoneType)
        return " | ".join(map(_spelt, parts))
    if isinstance(annotation, type):
        return annotation.__name__
    return str(annotation).replace("typing.", "").replace("'", '"')


def generated() -> dict[Path, str]:
    return {
        PROJECT / "beam_prep/_model/settings/keywords.py": keywords(),
        PROJECT / "docs/options.md": reference.options(),
        PROJECT / "docs/built-in-recipes.md": reference.recipes(),
        PROJECT / "docs/operations.md": reference.operations(),
        PROJECT / "docs/images/speed.svg": chart.speed_ups(
            (PROJECT / "docs/performance.md").read_text("utf-8")
        ),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
