"""A job: a recipe, an input, an output and settings, checked together."""

import dataclasses
import os
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import cv2

from .. import __version__
from .._errors import UsageError
from .._model.settings import LOCATIONS, PERMISSIONS, Settings
from .._recipes.catalogue import build
from .._recipes.plugins import code_digest
from .._recipes.recipe import Recipe, load_recipe, offered_fields
from .._sources import named_reader
from .._storage import local, paths
from ..transforms._arrangements.base import Field
from ..transforms._arrangements.ctc import CtcLabels

PathLike = str | os.PathLike[str]

CODECS = ("cykooz.resizer", "kornia-rs", "numpy", "pillow", "pycocotools", "simplejpeg")
"""With OpenCV, the distributions whose version can change a pixel."""


class Job:
    """Everything that the steps of one pipeline share. Mistakes raise `UsageError` at once.

    `recipe` is a built-in name or a YAML file, and `set` overrides its parameters. `options` are
    the command line's, with underscores: `batch_size=8`, `split="val"`, `max_rejected="1%"`.
    Only the steps that write need `output`.
    """

    def __init__(
        self,
        recipe: PathLike,
        *,
        input: PathLike,
        output: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.input = paths.absolute(input)
        self.output = None if output is None else paths.absolute(output)
        self._recipe: Recipe = load_recipe(recipe, set or {})
        self._settings, self._implied_split = _settle(self._recipe, options)
        self._needs: frozenset[str] = self._recipe.arrangement.needs()
        self._check()
        self._libraries = library_versions() | self._optional_libraries()
        self._identity = self._describe()

    @property
    def _fields(self) -> dict[str, Field]:
        """The output's fields as they are stored."""
        recipe, store = self._recipe, self._settings.store_images
        forms = offered_fields(recipe.arrangement, recipe.tensor)
        if store != "default" and recipe.arrangement.image_field:
            compact = (
                Field("uint8", (None, None, 3), 1) if store == "uint8" else Field("bytes", (), 1)
            )
            forms[recipe.arrangement.image_field] = compact
        return {name: forms[source] for name, source in recipe.fields.items()}

    @property
    def _locations(self) -> dict[str, str]:
        named = {name: getattr(self._settings, name) for name in LOCATIONS}
        return {"input": self.input} | {name: path for name, path in named.items() if path}

    def _check(self) -> None:
        settings, recipe = self._settings, self._recipe
        if self.output and local.resolved(self.output) == local.resolved(self.input):
            raise UsageError("--output is the input itself; choose another folder")
        if settings.source:
            named_reader(settings.source, self._needs)
        if recipe.is_per_sample and settings.store_images == "uint8":
            raise UsageError(
                "this recipe stores encoded pictures; --store-images takes jpeg or png"
            )
        if recipe.is_per_sample and settings.remainder == "pad":
            raise UsageError(
                "this recipe has one record for each sample, so there is nothing to pad"
            )
        if (settings.label_total or settings.index) and not isinstance(
            recipe.arrangement, CtcLabels
        ):
            raise UsageError("--label-total and --index are for text recipes")

    def _optional_libraries(self) -> dict[str, str]:
        used = {"zlib": zlib.ZLIB_RUNTIME_VERSION} if self._settings.compression == "gzip" else {}
        if any("albumentations" in entry for entry in self._recipe.document["operations"]):
            used["albumentations"] = version("albumentations")
        return used

    def _describe(self) -> dict[str, Any]:
        """All that decides the output's bytes, apart from the input."""
        settings = dataclasses.asdict(self._settings)
        recipe, source = dict(self._recipe.document), self._settings.source or ""
        if ":" in source:
            recipe["own_code"] = recipe["own_code"] | {source: code_digest(source)}
        return {
            "recipe": recipe,
            "settings": {k: v for k, v in settings.items() if k not in (*LOCATIONS, *PERMISSIONS)},
            "libraries": self._libraries,
        }


def _settle(recipe: Recipe, options: Mapping[str, Any]) -> tuple[Settings, str | None]:
    """The settings, and the split that the recipe implies."""
    defaults = dict(recipe.defaults)
    implied_split = defaults.pop("split", None)
    if options.get("index"):
        defaults["shuffle"] = False  # An index is the order.
    given = {name: value for name, value in options.items() if value is not None}
    values = {
        name: paths.absolute(value) if name in LOCATIONS else value
        for name, value in (defaults | given).items()
    }
    return build(Settings, values, "", "option"), implied_split and str(implied_split)


@cache
def library_versions() -> dict[str, str]:
    # OpenCV comes in several distributions, so it is asked directly.
    return {"beam-prep": __version__, "opencv": cv2.__version__} | {n: version(n) for n in CODECS}
