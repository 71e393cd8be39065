"""The names that a recipe may use, and building the objects that they stand for."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from typing import Any, Literal, TypeVar

import msgspec

from .. import transforms
from .._errors import UsageError, unknown_name
from ..transforms._arrangements import ctc, detection, pack, paddle, plain, tf_examples, yolo
from ..transforms._arrangements.base import Arrangement
from ..transforms._operations.chain import Operation, StepOperation
from .plugins import import_named

T = TypeVar("T")

OPERATIONS: Mapping[str, type] = {
    "albumentations": transforms.Albumentations,
    "centre_crop": transforms.CentreCrop,
    "drop_crowds": transforms.DropCrowds,
    "fit_text": transforms.FitText,
    "mixup": transforms.Mixup,
    "mosaic": transforms.Mosaic,
    "paddle_boxes": transforms.PaddleBoxes,
    "random_affine": transforms.RandomAffine,
    "random_batch_size": transforms.RandomBatchSize,
    "random_blur": transforms.RandomBlur,
    "random_distort": transforms.RandomDistort,
    "random_enhance": transforms.RandomEnhance,
    "random_expand": transforms.RandomExpand,
    "random_filter_resize": transforms.RandomFilterResize,
    "random_flip": transforms.RandomFlip,
    "random_grey": transforms.RandomGrey,
    "random_hsv": transforms.RandomHsv,
    "random_iou_crop": transforms.RandomIouCrop,
    "random_place": transforms.RandomPlace,
    "random_quarter_turn": transforms.RandomQuarterTurn,
    "random_resized_crop": transforms.RandomResizedCrop,
    "random_rotation": transforms.RandomRotation,
    "random_scale_crop": transforms.RandomScaleCrop,
    "random_vertical_flip": transforms.RandomVerticalFlip,
    "resize": transforms.Resize,
    "resize_short_side": transforms.ResizeShortSide,
    "resized_centre_crop": transforms.ResizedCentreCrop,
    "shuffle_boxes": transforms.ShuffleBoxes,
}

ARRANGEMENTS: Mapping[str, type[Arrangement]] = {
    "classification": plain.Classification,
    "ctc_labels": ctc.CtcLabels,
    "detection": detection.Detection,
    "image_only": plain.ImageOnly,
    "pack": pack.Pack,
    "paddle_rcnn": paddle.PaddleRcnn,
    "paddle_ssd": paddle.PaddleSsd,
    "paddle_yolo": paddle.PaddleYolo,
    "segmentation": plain.Segmentation,
    "tf_classification": tf_examples.TfClassification,
    "tf_detection": tf_examples.TfDetection,
    "tf_segmentation": tf_examples.TfSegmentation,
    "yolo_grids": yolo.YoloGrids,
}


def named_entry(entry: object, kind: str) -> tuple[str, dict[str, Any]]:
    """Take apart `name` or `name: {parameters}`."""
    if isinstance(entry, str):
        return entry, {}
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, parameters)] = entry.items()
        if parameters is None or isinstance(parameters, dict):
            return str(name), parameters or {}
    raise UsageError(f"write an {kind} as `name` or `name: {{parameter: value}}`, not {entry!r}")


def build_operation(name: str, parameters: dict[str, Any]) -> Operation | StepOperation:
    if ":" in name:
        return _build_own_operation(name, parameters)
    if name not in OPERATIONS:
        raise UsageError(unknown_name("operation", name, OPERATIONS))
    operation: Operation = build(OPERATIONS[name], parameters, name)
    return operation


def build_arrangement(name: str, parameters: dict[str, Any]) -> Arrangement:
    if ":" in name:
        return _build_own_arrangement(name, parameters)
    if name not in ARRANGEMENTS:
        raise UsageError(unknown_name("arrangement", name, ARRANGEMENTS))
    return build(ARRANGEMENTS[name], parameters, name)


def build(form: type[T], values: Mapping[str, Any], place: str, kind: str = "parameter") -> T:
    """A dataclass from plain values, checked against its annotations."""
    types = {field.name: field.type for field in dataclasses.fields(form)}  # type: ignore[arg-type]
    prefix = f"{place}: " if place else ""
    for name, value in values.items():
        if name not in types:
            raise UsageError(prefix + unknown_name(kind, name, types))
        is_choice = typing.get_origin(types[name]) is Literal
        if is_choice and value not in (choices := typing.get_args(types[name])):
            raise UsageError(prefix + unknown_name(name, value, choices))
    try:
        return msgspec.convert(dict(values), form, strict=False)
    except (ValueError, TypeError) as error:
        fact = re.sub(
            r"(.*) - at `\$\.(\w+).*", lambda m: f"{m[2]} is {values[m[2]]!r}: {m[1]}", str(error)
        )
        raise UsageError(
            prefix + fact.replace("Object missing required field", "it needs")
        ) from None


def _build_own_arrangement(name: str, parameters: dict[str, Any]) -> Arrangement:
    target = import_named(name)
    if not (inspect.isclass(target) and issubclass(target, Arrangement)):
        raise UsageError(
            f"{name} is not an arrangement: it must subclass beam_prep.transforms.Arrangement"
        )
    try:
        arrangement: Arrangement = target(**parameters)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name}: {error}") from None
    if arrangement.image_field not in (None, "image", "images"):
        raise UsageError(f"{name}: image_field must be 'image', 'images' or None")
    return arrangement


def _build_own_operation(name: str, parameters: dict[str, Any]) -> Operation:
    """A function of (sample, rng, **parameters), or a class whose instances take (sample, rng)."""
    target: Callable[..., Any] = import_named(name)
    is_class = inspect.isclass(target)
    call = inspect.getattr_static(target, "__call__", None) if is_class else target
    # Checked first, so that a recipe cannot call just anything with arguments of its choice.
    if not inspect.isfunction(call) or len(inspect.signature(call).parameters) < 2 + is_class:
        raise UsageError(f"{name} is not an operation: it must be callable with (sample, rng)")
    signature = inspect.signature(target)
    accepted = list(signature.parameters)[0 if is_class else 2 :]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    if unknown := [key for key in parameters if key not in accepted and not takes_any]:
        raise UsageError(f"{name}: {unknown_name('parameter', unknown[0], accepted)}")
    try:
        if is_class:
            operation: Operation = target(**parameters)
            return operation
        signature.bind(None, None, **parameters)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name}: {error}") from None
    return update_wrapper(partial(target, **parameters), target, ("__name__",), ())
