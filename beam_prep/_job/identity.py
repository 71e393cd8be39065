"""All that decides an output's bytes, apart from the input. The manifest records it."""

import dataclasses
from functools import cache
from importlib.metadata import version
from typing import Any, TypedDict

import cv2

from .. import __version__
from .._formats import FORMATS
from .._model.settings import LOCATIONS, MASK_RULES, PERMISSIONS, Settings
from .._recipes.plugins import code_digest
from .._recipes.recipe import Recipe
from .edits import EDITS, edits_in

CODECS = ("cykooz.resizer", "kornia-rs", "numpy", "pillow", "pycocotools", "simplejpeg")
"""With OpenCV, the distributions whose version can change a pixel."""


class Identity(TypedDict):
    recipe: dict[str, Any]
    settings: dict[str, Any]
    libraries: dict[str, str]


def identify(recipe: Recipe, settings: Settings) -> Identity:
    document, source = dict(recipe.document), settings.source or ""
    if ":" in source:
        document["own_code"] = document["own_code"] | {source: code_digest(source)}
    deciding = {
        name: value
        for name, value in dataclasses.asdict(settings).items()
        if name not in (*LOCATIONS, *PERMISSIONS, *EDITS)
    } | edits_in(settings)
    if settings.mask_values in MASK_RULES:
        deciding["mask_values"] = settings.mask_values
    libraries = library_versions() | _optional_libraries(recipe, settings)
    return Identity(recipe=document, settings=deciding, libraries=libraries)


@cache
def library_versions() -> dict[str, str]:
    # OpenCV comes in several distributions, so it is asked directly.
    return {"beam-prep": __version__, "opencv": cv2.__version__} | {n: version(n) for n in CODECS}


def _optional_libraries(recipe: Recipe, settings: Settings) -> dict[str, str]:
    used = FORMATS[settings.format].libraries(settings)
    if any("albumentations" in entry for entry in recipe.document["operations"]):
        used["albumentations"] = version("albumentations")
    return used
