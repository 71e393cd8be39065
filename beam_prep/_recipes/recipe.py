"""Loading a recipe, built in or a user's own, and checking all of it before a job starts."""

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import msgspec
import numpy as np

from .. import _storage
from .._codecs import documents
from .._errors import BadSample, UsageError, unknown_name
from .._model.reference import Dataset
from .._storage import paths
from ..transforms import Albumentations, CopyPaste
from ..transforms._arrangements.base import Arrangement, Field
from ..transforms._arrangements.tensor import ImageTensor
from ..transforms._arrangements.text import TextLabels
from ..transforms._labels import ON_OBJECTS
from ..transforms._operations.chain import Operation, StepOperation, partners_of_chain
from ..transforms._operations.composing import leaves
from . import NAMES, builtin_path
from .catalogue import build, build_arrangement, named_entry
from .operations import build_operations
from .parameters import override, refuse_non_finite, substitute
from .plugins import code_digest

RECIPE_VERSION = 1
_RESERVED = {"key", "batches", "index"}
_FIELD_NAME = re.compile(r"\w[\w-]*(/\w[\w-]*)*", re.ASCII)


@dataclass(frozen=True)
class _Sections:
    arrangement: Any
    format_version: int = RECIPE_VERSION
    name: str = "custom"
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    without_objects: Literal["keep", "skip"] = "keep"
    operations: list[Any] | None = None
    image: dict[str, Any] | None = None
    fields: list[str] | dict[str, str] | None = None
    bin_names: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """A recipe with its parameters filled in."""

    operations: tuple[Operation | StepOperation, ...]
    tensor: ImageTensor
    arrangement: Arrangement
    fields: dict[str, str]
    """Each output field, and the arrangement's name for it."""
    bin_names: dict[str, str]
    skips_empty: bool
    defaults: dict[str, Any]
    document: dict[str, Any]
    """All of the above but the defaults, as plain data for the manifest."""
    crops_objects: bool = False
    """Whether its samples are crops of the input's objects, which give them their labels."""
    falls_back_to_masks: bool = False
    """Whether it draws masks for an input that has polygons, but no masks or image classes."""

    @property
    def name(self) -> str:
        return str(self.document["name"])

    @property
    def parameters(self) -> Mapping[str, Any]:
        """What `--set` can change, as it stands."""
        return MappingProxyType(self.document["parameters"])

    @cached_property
    def needs(self) -> frozenset[str]:
        """The labels that its samples must have."""
        return frozenset(self.arrangement.needs())

    @cached_property
    def wants(self) -> frozenset[str]:
        """Further labels to decode, if the source has them."""
        pastes = any(isinstance(one, CopyPaste) for one in leaves(self.operations))
        return frozenset(self.arrangement.wants()) | (
            {"segments"} - self.needs if pastes else set()
        )

    @cached_property
    def input_needs(self) -> frozenset[str]:
        """`needs`, before any object is cropped."""
        return self.needs - {"label", "text"} | {"boxes"} if self.crops_objects else self.needs

    @cached_property
    def input_wants(self) -> frozenset[str]:
        return self.wants & ON_OBJECTS | {"corners"} if self.crops_objects else self.wants

    def labels_from(self, dataset: Dataset) -> frozenset[str]:
        """The kinds of label that are decoded for `dataset`."""
        if self.crops_objects and not any(origin.is_cropped for origin in dataset.origins):
            return self.input_needs | self.input_wants.intersection(dataset.labels)
        labels = self.needs | self.wants.intersection(dataset.labels)
        return (
            labels | {"mask"} if self.falls_back_to_masks and self.draws_masks(dataset) else labels
        )

    def draws_masks(self, dataset: Dataset) -> bool:
        """From the dataset's outlines."""
        is_asked = "mask" in self.needs or (
            self.falls_back_to_masks and "label" not in dataset.labels
        )
        return is_asked and "mask" not in dataset.labels and "segments" in dataset.labels

    @property
    def implied_split(self) -> str | None:
        """The split to read, if the input has several and the user names none."""
        return str(self.defaults["split"]) if self.defaults.get("split") else None

    @property
    def is_per_sample(self) -> bool:
        return self.arrangement.image_field is None

    @cached_property
    def alphabet_learner(self) -> TextLabels | None:
        """Its arrangement, if that takes its alphabet from the data."""
        arrangement = self.arrangement
        return (
            arrangement
            if isinstance(arrangement, TextLabels) and arrangement.learns_alphabet
            else None
        )

    @property
    def mixes(self) -> bool:
        """Whether samples have partners in any epoch."""
        return partners_of_chain(self.operations, None) > 0

    @property
    def uses_albumentations(self) -> bool:
        return any(isinstance(one, Albumentations) for one in leaves(self.operations))


def load_recipe(recipe: str | os.PathLike[str], given: Mapping[str, Any]) -> Recipe:
    name = os.fspath(recipe)
    file = _storage.stat(paths.absolute(builtin_path(name) if name in NAMES else name))
    if not file.exists:
        is_path = paths.suffix(name) in (".yaml", ".yml")
        raise UsageError(
            f"{name} does not exist" if is_path else unknown_name("recipe", name, NAMES)
        )
    try:
        return _resolve(documents.read_yaml(file), given)
    except BadSample as problem:
        raise UsageError(problem.detail) from None
    except UsageError as error:
        raise UsageError(f"{name}: {error}{_culprits(str(error), given)}") from None


def _culprits(message: str, given: Mapping[str, Any]) -> str:
    """An operation knows a value by its own name for it, and the user by the recipe's."""
    message = re.sub(r"(?<=\d),(?=\d{3})", "", message)
    words, quoted = _words(message), _words(message.partition(" got ")[2])
    named = [
        f"--set {name}={value}"
        for name, value in given.items()
        if name not in words and (str(value) in words or _words(str(value)) & quoted)
    ]
    return f" (from {' and '.join(named)})" if named else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.-]+", text))


def _resolve(document: object, given: Mapping[str, Any]) -> Recipe:
    if not isinstance(document, dict) or not isinstance(document.get("parameters") or {}, dict):
        raise UsageError("this is not a recipe; start from the output of `beam-prep recipes NAME`")
    if (version := document.get("format_version", RECIPE_VERSION)) != RECIPE_VERSION:
        raise UsageError(f"format_version {version!r} is newer than this beam_prep; upgrade it")
    parameters = override(document.pop("parameters", None) or {}, given)
    refuse_non_finite(parameters, "parameters")
    refuse_non_finite(document, "the recipe")
    sections = build(_Sections, substitute(document, parameters), "", "section")
    built = build_operations(sections.operations or ())
    operations = tuple(one.operation for one in built)
    tensor = _tensor(sections.image or {}, operations)
    arrangement_name, arguments = named_entry(sections.arrangement, "arrangement")
    arrangement = build_arrangement(arrangement_name, arguments)
    if partners_of_chain(operations, None):
        try:
            arrangement = arrangement.for_several_labels()
        except ValueError as error:
            raise UsageError(f"{arrangement_name}: {error}, so samples cannot be mixed") from None
    if arrangement.image_field is None and sections.image:
        raise UsageError(f"{arrangement_name} stores encoded images; remove the `image` section")
    fields = _choose_fields(sections.fields, offered_fields(arrangement, tensor))
    _check_bin_names(sections.bin_names, fields)
    names = [*(name for one in built for name in one.names), arrangement_name]
    stated = arguments if ":" in arrangement_name else dataclasses.asdict(arrangement)  # type: ignore[call-overload]
    plain = {
        "name": sections.name,
        "parameters": parameters,
        "without_objects": sections.without_objects,
        "operations": [one.description for one in built],
        "own_code": {name: code_digest(name) for name in names if ":" in name},
        "image": dataclasses.asdict(tensor),
        "arrangement": {arrangement_name: stated},
        "fields": fields,
        "bin_names": sections.bin_names,
    }
    skips_empty = sections.without_objects == "skip"
    plain = msgspec.json.decode(msgspec.json.encode(plain, enc_hook=str))
    return Recipe(
        operations,
        tensor,
        arrangement,
        fields,
        sections.bin_names,
        skips_empty,
        sections.defaults,
        plain,
    )


def _tensor(section: dict[str, Any], operations: tuple[Any, ...]) -> ImageTensor:
    """An Albumentations pipeline's `Normalize` fills in what the section leaves out."""
    try:
        pipelines = [one.normalisation for one in leaves(operations) if type(one) is Albumentations]
    except ValueError as error:
        raise UsageError(f"albumentations: {error}") from None
    implied = {name: value for one in pipelines for name, value in one.items()}
    tensor = build(ImageTensor, implied | section, "image")
    for name, value in implied.items():
        if not np.allclose(value, own := getattr(tensor, name)):
            raise UsageError(
                f"image: {name} is {own}, but the Albumentations pipeline's Normalize has {value}; "
                "leave out one of them"
            )
    return tensor


def offered_fields(arrangement: Arrangement, tensor: ImageTensor) -> dict[str, Field]:
    fields = dict(arrangement.fields())
    if not arrangement.image_field:
        return fields
    if tensor.stacked:
        return {arrangement.image_field: Field(tensor.dtype)} | fields
    fields.pop("pixel_mask", None)  # There is no padding for it to mark.
    shape = (3, None, None) if tensor.layout == "chw" else (None, None, 3)
    return {arrangement.image_field: Field(tensor.dtype, shape, nesting=1)} | fields


def _choose_fields(
    chosen: list[str] | dict[str, str] | None, offered: Mapping[str, Field]
) -> dict[str, str]:
    fields = chosen if isinstance(chosen, dict) else {name: name for name in chosen or offered}
    for name, source in fields.items():
        if source not in offered:
            raise UsageError("fields: " + unknown_name("field", source, offered))
        clashes = name.split("/")[0] in _RESERVED or name.endswith(("/shape", "/lengths"))
        if clashes or not _FIELD_NAME.fullmatch(name):
            raise UsageError(f"fields: {name!r} is reserved or cannot name a folder; rename it")
    if not fields or len(set(fields.values())) < len(fields):
        raise UsageError("fields must name at least one field, and none twice")
    return fields


def _check_bin_names(names: Mapping[str, str], fields: Mapping[str, str]) -> None:
    for field_name, pattern in names.items():
        if field_name not in fields:
            raise UsageError("bin_names: " + unknown_name("field", field_name, fields))
        plain = pattern.replace("{}", "0").removesuffix(".bin")
        is_valid = pattern.endswith(".bin") and "{}" in pattern and _FIELD_NAME.fullmatch(plain)
        if not is_valid or list(names.values()).count(pattern) > 1:
            raise UsageError(
                f"bin_names: {pattern!r} must be unique, and look like folder/name{{}}.bin"
            )
