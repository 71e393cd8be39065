"""All that decides an output's bytes, apart from the input. The manifest records it."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, TypedDict

import cv2

from .. import __version__
from .._model.settings import Settings
from .._output.formats import FORMATS
from .._recipes.plugins import code_digest
from .._recipes.recipe import Recipe

CODECS = ("cykooz.resizer", "kornia-rs", "numpy", "pillow", "pycocotools", "simplejpeg")
"""With OpenCV, the distributions whose version can change a pixel."""


class Identity(TypedDict):
    recipe: dict[str, Any]
    settings: dict[str, Any]
    libraries: dict[str, str]


def identify(recipe: Recipe, settings: Settings, by_input: Sequence[Settings]) -> Identity:
    document, recorded = dict(recipe.document), settings.recorded
    for source in (one.source or "" for one in (settings, *by_input)):
        if ":" in source:
            document["own_code"] = document["own_code"] | {source: code_digest(source)}
    own = [
        {name: value for name, value in one.recorded.items() if value != recorded.get(name)}
        for one in by_input
    ]
    if any(own):
        recorded["inputs"] = own
    libraries = library_versions() | _optional_libraries(recipe, settings)
    return Identity(recipe=document, settings=recorded, libraries=libraries)


@cache
def library_versions() -> dict[str, str]:
    # OpenCV comes in several distributions, so it is asked directly.
    return {"beam-prep": __version__, "opencv": cv2.__version__} | {n: version(n) for n in CODECS}


def _optional_libraries(recipe: Recipe, settings: Settings) -> dict[str, str]:
    used = FORMATS[settings.format].libraries(settings)
    if recipe.uses_albumentations:
        used["albumentations"] = version("albumentations")
    return used
