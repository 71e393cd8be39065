"""What a `tf.train.Example` with the usual `image/...` keys says about its image."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, zip_longest
from typing import Any, NamedTuple

from msgspec.structs import replace

from ... import _storage
from ..._codecs.mask_images import decode_mask
from ..._errors import BadSample, DataError
from ..._model.reference import Annotation, File, Reference
from ..._storage import paths
from ..common import shapes
from ..common.base import Request, numeric_id, stated_size
from ..common.box_units import LARGEST_FRACTION
from ..common.fields import flattened
from ..common.named_labels import Keypoint, NamedObject, NamedSample

_IMAGE, _MASK = "image/encoded", "image/segmentation/class/encoded"
_OBJECT = "image/object/"
_CORNERS = ("bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax")
_READ = re.compile(
    r"key|image/(encoded|filename|source_id|height|width|text|transcript|format|channels|colorspace"
    r"|key/sha256|class/(label|text|synset)|segmentation/class/(encoded|format))"
    r"|image/object/((bbox|keypoint)/.*|class/(label|text)|area|is_crowd|group_of|mask|difficult"
    r"|truncated|view)"
)
"""The keys that become labels, and those that only describe the image's bytes."""

Features = Mapping[str, Any]


class StatedClass(NamedTuple):
    number: int | None
    text: str


def _values(features: Features, key: str) -> list[Any]:
    """Numbers as numbers, and bytes as text."""
    values = features.get(key, [])
    if isinstance(values, list):
        return [str(value, "utf-8", "backslashreplace") for value in values]
    numbers: list[Any] = values.tolist()
    return numbers


def _first(features: Features, *keys: str) -> Any:
    return next((value for key in keys for value in _values(features, key) if value != ""), None)


class ExampleReader:
    """Reads one example after another, and keeps what they say of the whole dataset."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.classes: dict[StatedClass, int] = {}
        """Each with the number that stands for it in the samples."""
        self.kinds: set[str] = set()

    def sample(self, shard: File, whole: File, record: bytes, features: Features) -> NamedSample:
        """`whole` is the place of `record` in `shard`."""
        if not isinstance(features.get(_IMAGE), list) or len(features[_IMAGE]) != 1:
            raise DataError(
                f"{whole.path} has the keys {', '.join(sorted(features)[:12])}, but no `{_IMAGE}`; "
                "only records with TensorFlow's detection, segmentation or ImageNet keys are read"
            )

        def part(key: str, name: str) -> File:
            value, start = features[key][0], whole.extent.offset if whole.extent else 0
            place = _storage.member(shard, name, start + record.index(value), len(value))
            return replace(place, path=f"{whole.path}/{name}" if name else whole.path)

        name = paths.name(str(_first(features, "image/filename") or "").replace("\\", "/"))
        source_id = str(_first(features, "image/source_id") or "")
        height, width = (_first(features, f"image/{side}") for side in ("height", "width"))
        reference = Reference(
            str(_first(features, "key") or name or source_id),
            part(_IMAGE, name),
            annotation=whole,
            image_id=numeric_id(source_id),
            stated_size=stated_size(numeric_id(str(height)), numeric_id(str(width))),
            text=str(_first(features, "image/text", "image/transcript") or ""),
        )
        if isinstance(features.get(_MASK), list) and features[_MASK] and len(features[_MASK][0]):
            reference.mask = part(_MASK, "mask")
        reference.metadata = _metadata(features)
        sample = NamedSample(reference, left_out=_unread(features))
        if {f"{_OBJECT}class/label", f"{_OBJECT}class/text"} & features.keys():
            self.kinds.add("boxes")
            if "label" not in self._request.required:  # The two would share one class list.
                self._add_objects(sample, whole, features)
                return sample
        numbers = _values(features, "image/class/label")
        texts = [*filter(None, _values(features, "image/class/synset"))] or _values(
            features, "image/class/text"
        )
        if len(numbers) == 1 != len(texts):
            texts = texts[:1]
        if any(isinstance(number, float) for number in numbers):
            reference.metadata |= flattened({"label": numbers[0] if len(numbers) == 1 else numbers})
            return sample
        labels = (self._class(number, text) for number, text in zip_longest(numbers, texts))
        sample.tags = [label for label in labels if label is not None]
        return sample

    def _class(self, number: Any, text: Any) -> int | None:
        is_id = isinstance(number, int) and number >= 0
        if not is_id and not text:
            return None
        stated = StatedClass(number if is_id else None, str(text or ""))
        return self.classes.setdefault(stated, len(self.classes))

    def _add_objects(self, sample: NamedSample, whole: File, features: Features) -> None:
        try:
            sample.objects = self._objects(features, whole)
        except (ValueError, TypeError, BadSample) as error:
            sample.fault = BadSample("bad_annotation", f"{whole.path}: {error}")

    def _objects(self, features: Features, whole: File) -> list[NamedObject]:
        count = len(features.get(_OBJECT + _CORNERS[0], ()))

        def column(name: str, default: Any = None) -> list[Any]:
            values = _values(features, _OBJECT + name)
            if len(values) != count and (values or name in _CORNERS):
                raise ValueError(f"{_OBJECT}{name} has {len(values)} values for {count} boxes")
            return values or [default] * count

        corners = [shapes.checked(column(name)) for name in _CORNERS]
        if any(abs(value) > LARGEST_FRACTION for values in corners for value in values):
            raise ValueError("its boxes must be fractions of the image, not pixels")
        names = map(self._class, column("class/label"), column("class/text"))
        masks = features.get(f"{_OBJECT}mask", ())
        if len(masks) and (not isinstance(masks, list) or len(masks) != count):
            raise ValueError(f"{_OBJECT}mask must hold a PNG for each of the {count} boxes")
        outlined = len(masks) and "segments" in self._request.needs
        fields = zip(
            zip(*corners, strict=True),
            [-1] * count,
            column("area"),
            map(
                bool, column("is_crowd") if f"{_OBJECT}is_crowd" in features else column("group_of")
            ),
            [_outline(mask, whole) for mask in masks] if outlined else [b""] * count,
            map(bool, column("difficult")),
            map(bool, column("truncated")),
            map(str, column("view", "")),
            strict=True,
        )
        further = {
            _short(key): _values(features, key)
            for key in features
            if key.startswith(_OBJECT)
            and not _READ.fullmatch(key)
            and len(features[key]) == count
            and not _is_file(features[key])
        }
        objects = []
        rows = zip(names, fields, _keypoints(features, count), strict=True)
        for number, (name, values, points) in enumerate(rows):
            if name is None:
                raise ValueError("an object has no class")
            attributes = flattened({key: own[number] for key, own in further.items()})
            annotation = replace(Annotation(*values), attributes=attributes)
            objects.append(NamedObject(name, annotation, points, bool(len(masks))))
        return objects


def _short(key: str) -> str:
    return key.removeprefix(_OBJECT).removeprefix("image/").replace("/", "_")


def _is_file(values: Any) -> bool:
    return isinstance(values, list) and any(b"\0" in bytes(value[:64]) for value in values)


def _metadata(features: Features) -> dict[str, Any]:
    keys = (key for key in features if not key.startswith(_OBJECT) and not _READ.fullmatch(key))
    lists = {_short(key): _values(features, key) for key in keys if not _is_file(features[key])}
    return flattened({name: own[0] if len(own) == 1 else own for name, own in lists.items()})


def _unread(features: Features) -> list[str]:
    return [f"the key {k}" for k, v in features.items() if not _READ.fullmatch(k) and _is_file(v)]


def _outline(png: memoryview, whole: File) -> bytes:
    pixels = decode_mask(bytes(png), f"a mask of {whole.path}").pixels
    size = pixels.shape[0], pixels.shape[1]
    return shapes.segmentation([shapes.bitmap(pixels, 0, 0)], size)


def _keypoints(features: Features, count: int) -> Sequence[dict[str, Keypoint] | None]:
    xs, ys, visible, names, counts = (
        _values(features, f"{_OBJECT}keypoint/{key}")
        for key in ("x", "y", "visibility", "text", "num")
    )
    if not xs or not count:
        return [None] * count
    # Some writers state only how many are labelled, and then every object has them all.
    if len(counts) != count or sum(counts) != len(xs):
        counts = [len(xs) // count] * count
    if sum(counts) != len(xs) or len(ys) != len(xs) or len(visible) not in (0, len(xs)):
        raise ValueError("its keypoints cannot be shared out among its boxes")
    points = [
        (x, y, int(visibility)) if x == x and y == y else (0.0, 0.0, 0)  # NaN means unlabelled.
        for x, y, visibility in zip(xs, ys, visible or [2] * len(xs), strict=True)
    ]
    if len(names) != len(xs):
        names = [str(number) for own in counts for number in range(1, own + 1)]
    spans = pairwise(accumulate(counts, initial=0))
    return [dict(zip(names[start:end], points[start:end], strict=True)) for start, end in spans]
