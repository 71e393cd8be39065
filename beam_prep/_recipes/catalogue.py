"""The names that a recipe may use, and building the objects that they stand for."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from .. import transforms
from .._errors import UsageError, unknown_name
from ..transforms._arrangements import detection, pack, paddle, plain, text, tf_examples, yolo
from ..transforms._arrangements.base import Arrangement
from .plugins import import_named

T = TypeVar("T")

OPERATIONS: Mapping[str, type] = {
    "albumentations": transforms.Albumentations,
    "all_of": transforms.AllOf,
    "centre_crop": transforms.CentreCrop,
    "copy_paste": transforms.CopyPaste,
    "cutmix": transforms.CutMix,
    "drop_crowds": transforms.DropCrowds,
    "fit_text": transforms.FitText,
    "large_scale_jitter": transforms.LargeScaleJitter,
    "mixup": transforms.Mixup,
    "mosaic": transforms.Mosaic,
    "one_of": transforms.OneOf,
    "paddle_boxes": transforms.PaddleBoxes,
    "rand_augment": transforms.RandAugment,
    "random_affine": transforms.RandomAffine,
    "random_batch_size": transforms.RandomBatchSize,
    "random_blur": transforms.RandomBlur,
    "random_distort": transforms.RandomDistort,
    "random_enhance": transforms.RandomEnhance,
    "random_erasing": transforms.RandomErasing,
    "random_expand": transforms.RandomExpand,
    "random_filter_resize": transforms.RandomFilterResize,
    "random_flip": transforms.RandomFlip,
    "random_grey": transforms.RandomGrey,
    "random_hsv": transforms.RandomHsv,
    "random_iou_crop": transforms.RandomIouCrop,
    "random_min_iou_crop": transforms.RandomMinIouCrop,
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
    "trivial_augment": transforms.TrivialAugment,
}

ARRANGEMENTS: Mapping[str, type[Arrangement]] = {
    "classification": plain.Classification,
    "ctc_labels": text.CtcLabels,
    "detection": detection.Detection,
    "image_only": plain.ImageOnly,
    "pack": pack.Pack,
    "paddle_rcnn": paddle.PaddleRcnn,
    "paddle_ssd": paddle.PaddleSsd,
    "paddle_yolo": paddle.PaddleYolo,
    "segmentation": plain.Segmentation,
    "text": text.Text,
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


def build_arrangement(name: str, parameters: dict[str, Any]) -> Arrangement:
    if ":" in name:
        return _build_own_arrangement(name, parameters)
    if name not in ARRANGEMENTS:
        raise UsageError(unknown_name("arrangement", name, ARRANGEMENTS))
    return build(ARRANGEMENTS[name], parameters, name)


def build(form: type[T], values: Mapping[str, Any], place: str, kind: str = "parameter") -> T:
    """A dataclass from plain values, checked against its annotations."""
    types = {field.name: field.type for field in dataclasses.fields(form)}  # type: ignore[arg-type]
    prefix, values = f"{place}: " if place else "", dict(values)
    for name, value in values.items():
        if name not in types:
            raise UsageError(prefix + unknown_name(kind, name, types))
        is_choice = typing.get_origin(types[name]) is Literal
        if is_choice and value not in (choices := typing.get_args(types[name])):
            raise UsageError(prefix + unknown_name(name, value, choices))
        if value is not None and (titled := _titled(types[name])):
            values[name] = _as_titled(value, titled, f"{prefix}{name}")
    try:
        return msgspec.convert(values, form, strict=False)
    except (ValueError, TypeError) as error:
        fact = re.sub(
            r"(.*) - at `\$\.(\w+).*", lambda m: f"{m[2]} is {values[m[2]]!r}: {m[1]}", str(error)
        )
        raise UsageError(
            prefix + fact.replace("Object missing required field", "it needs")
        ) from None


def _titled(annotation: Any) -> Any:
    """The part of an annotation that says in its own words what it takes, if there is one."""
    parts = annotation, *typing.get_args(annotation)
    return next((one for one in parts if typing.get_origin(one) is Annotated), None)


def _as_titled(value: Any, annotation: Any, name: str) -> Any:
    """A list may be given as text, with commas."""
    form, meta = typing.get_args(annotation)
    given = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str) and typing.get_origin(form) is list:
        given = [part.strip() for part in value.split(",")]
    try:
        return msgspec.convert(given, annotation, strict=False)
    except ValueError:
        raise UsageError(f"{name} takes {meta.title}, not {value!r}") from None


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
