"""CVAT for images: one XML file for a job, a task or a project.

Of its header only the labels are read. The rest names the annotators, and is never kept.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..._codecs import limits
from ..._codecs.xml_stream import top_elements
from ..._errors import BadSample, DataError
from ..._model.reference import File, Reference
from ..._storage import paths
from ...transforms._kernels.segments import Z_ORDER
from ...transforms._sample import Array
from ..common import class_lists, fields, probing, shapes, splits
from ..common.base import Listing, Request, numeric_id, stated_size
from ..common.image_lookup import locator
from ..common.named_labels import Keypoint, NamedSample, NamedSet, to_listing
from ..common.shapes import Area, Points, Shape

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "corners", "label"})
OPTIONS = frozenset({"images", "classes", "label_frame"})

_START = re.compile(
    r"<annotations[^>]*>\s*(<!--.*?-->\s*)?<(version|meta|image|track)\b", re.DOTALL
)
_WITHOUT_AREA = ("polyline", "cuboid")
_FLAGS = {
    "difficult": "difficult",
    "truncated": "truncated",
    "iscrowd": "crowd",
    "is_crowd": "crowd",
}
_TEXT_INPUTS = ("text", "select", "radio")
_NO_SUBSET = "default"


def _files(request: Request) -> list[str]:
    return [
        path
        for path in probing.candidates(request, ".xml")
        if _START.search(probing.head(request, path))
    ]


def fits(request: Request) -> bool:
    return splits.describes_root(request, _files(request))


def read(request: Request) -> Listing:
    if not (files := _files(request)):
        raise DataError(f"{request.input} holds no XML file in CVAT's form; check --input")
    request.used.add(*files)
    reader = _Reader(request)
    for name, path in splits.files_by_name(request, files).items():
        is_named = len(files) > 1 or name in splits.folders_in(request, request.root)
        reader.add(request.tree.file(path), name if is_named else "")
    found = reader.finish()
    split, chosen = splits.choose_names(request, found.by_split)
    samples = [sample.reference for name in chosen for sample in found.by_split[name]]
    if len(chosen) > 1:  # Two subsets may use the same names and ids.
        for reference in samples:
            reference.key, reference.image_id = request.relative(reference.image.path), None
    return to_listing(request, found, split, chosen)


class _Reader:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._samples: dict[str, list[NamedSample]] = {}
        self._classes: dict[str, list[str]] = {}
        self._keypoint_names: list[str] = []
        self._types: dict[str, str] = {}
        """Of each label, such as `tag` or `rectangle`."""
        self._inputs: dict[str, str] = {}
        """Of each attribute, such as `checkbox` or `number`."""

    def add(self, file: File, split: str) -> None:
        """`split` is what the file's own name or folder says."""
        subsets = defaultdict(list)
        classes: list[str] = []
        for line, element in top_elements(file):
            if element.tag == "track":
                raise DataError(
                    f"{file.path} is in CVAT's form for video, with tracks; "
                    'export it again as "CVAT for images"'
                )
            if element.tag == "meta":
                classes += self._labels(element)
            elif element.tag == "image":
                subset = element.get("subset", _NO_SUBSET)
                name = (split or _NO_SUBSET) if subset in ("", _NO_SUBSET) else subset
                subsets[name].append(self._sample(file, line, element))
        for name, samples in subsets.items():
            self._find_pictures(file, name, samples)
            self._samples.setdefault(name, []).extend(samples)
            self._classes.setdefault(name, []).extend(classes)

    def finish(self) -> NamedSet:
        request, samples = self._request, self._samples
        if not samples:
            raise DataError(f"{request.input} lists no image in CVAT's XML; export it again")
        if list(samples) == [_NO_SUBSET]:
            samples = {"": samples[_NO_SUBSET]}
        found = NamedSet(samples, request.classes, keypoint_names=self._keypoint_names)
        if request.classes is None and (labels := class_lists.class_list(request, self._classes)):
            found.classes, found.tag_classes = self._by_use(labels, found)
        return found

    def _by_use(self, labels: Sequence[str], found: NamedSet) -> tuple[list[str], list[str]]:
        """The classes of objects, and of images. A label of the type `any` may be either."""
        drawn = {one.name for one in found.objects()}
        tagged = {tag for sample in found for tag in sample.tags}
        of_objects, of_images = [], []
        for name in labels:
            kind = self._types.get(name) or "any"
            is_unused_tag = kind == "any" and tagged and not drawn
            if kind == "tag" or name in tagged or is_unused_tag:
                of_images.append(name)
            if name in drawn or name not in of_images[-1:]:
                of_objects.append(name)
        return of_objects, of_images

    def _labels(self, meta: Element) -> list[str]:
        """The classes. A label with a parent is a point of that skeleton."""
        classes: list[str] = []
        for label in meta.iterfind("*/labels/label"):
            is_point = bool((label.findtext("parent") or "").strip())
            names = self._keypoint_names if is_point else classes
            names.append(label.findtext("name", "").strip())
            self._types[names[-1]] = label.findtext("type", "").strip()
            for attribute in label.iterfind("attributes/attribute"):
                self._inputs[attribute.findtext("name", "")] = attribute.findtext("input_type", "")
        return classes

    def _sample(self, file: File, line: int, image: Element) -> NamedSample:
        name = image.get("name", "").replace("\\", "/")
        size = stated_size(*(numeric_id(image.get(side, "")) for side in ("height", "width")))
        number = numeric_id(image.get("id", ""))
        reference = Reference(name, File(name), annotation=file, image_id=number, stated_size=size)
        tags = dict.fromkeys(tag.get("label", "").strip() for tag in image.iterfind("tag"))
        sample = NamedSample(reference, tags=list(tags))
        sample.left_out = [f"{element.tag}s" for element in image if element.tag in _WITHOUT_AREA]
        for tag in image.iterfind("tag"):
            reference.metadata |= _attributes(tag, self._inputs)
        drawn = [element for element in image if element.tag not in ("tag", *_WITHOUT_AREA)]
        try:
            sample.objects = shapes.to_objects(
                _shapes(drawn, self._inputs), size, "segments" in self._request.needs
            )
        except (ValueError, KeyError, OverflowError) as error:
            fact = f"it lacks {error}" if isinstance(error, KeyError) else error
            detail = f"{file.path} line {line}: a shape of {name} cannot be read ({fact})"
            sample.fault = BadSample("bad_annotation", f"{detail}; correct it in CVAT")
        return sample

    def _find_pictures(self, file: File, subset: str, samples: Sequence[NamedSample]) -> None:
        request, beside = self._request, paths.parent(file.path)
        tops = [request.images] if request.images else [beside, request.root, *request.wrappers()]
        own = [f"images/{subset}", subset] if paths.stays_inside(subset) else []
        below = ["images", "", *own] if subset == _NO_SUBSET else [*own, "images", ""]
        folders = list(dict.fromkeys(paths.join(top, name) for top in tops for name in below))
        names = [sample.reference.key for sample in samples]
        locate = locator(request, names, folders, "" if subset == _NO_SUBSET else subset)
        for sample in samples:
            sample.reference.image = locate(sample.reference.key)


def _shapes(drawn: Sequence[Element], inputs: Mapping[str, str]) -> list[Shape]:
    """From the back to the front."""
    boxes = Counter((one.get("group_id"), one.get("label")) for one in drawn if one.tag == "box")
    found = []
    for element in sorted(drawn, key=lambda one: float(one.get("z_order", 0))):
        group, label = element.get("group_id"), element.attrib["label"]
        group = None if group in ("", "0") else group
        attributes = _attributes(element, inputs)
        if layer := int(float(element.get("z_order", 0))):
            attributes[Z_ORDER] = layer
        if "occluded" in element.attrib:
            attributes["occluded"] = element.get("occluded") == "1"
        if group and boxes[group, label] > 1:  # They are related objects, not parts of one.
            attributes["group_id"], group = fields.value_of(group), None
        if form := _form(element):
            found.append(Shape(sys.intern(label.strip()), form, group, _flags(element), attributes))
    return found


def _attributes(element: Element, inputs: Mapping[str, str]) -> dict[str, Any]:
    """`inputs` are the types that the header declares."""
    texts = {one.get("name", ""): (one.text or "").strip() for one in element.iterfind("attribute")}
    return fields.flattened(
        {
            sys.intern(name): text if inputs.get(name) in _TEXT_INPUTS else fields.value_of(text)
            for name, text in texts.items()
            if name.lower() not in _FLAGS
        }
    )


def _flags(element: Element) -> dict[str, bool]:
    checked = (one for one in element if (one.text or "").strip().lower() in ("true", "1"))
    names = (one.get("name", "").lower() for one in checked)
    return {_FLAGS[name]: True for name in names if name in _FLAGS}


def _form(element: Element) -> Area | Points | None:
    def numbers(*names: str) -> list[float]:
        return shapes.checked(float(element.attrib[name]) for name in names)

    [degrees] = numbers("rotation") if "rotation" in element.attrib else [0.0]
    match element.tag:
        case "box":
            x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
            return shapes.rectangle(x1, y1, x2, y2, degrees)
        case "ellipse":
            x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
            return shapes.ellipse(x, y, x_radius, y_radius, degrees)
        case "polygon":
            return shapes.polygon(_coordinates(element))
        case "points":
            return Points(_keypoints(element))
        case "skeleton":
            parts = element.findall("points")
            points = [_keypoints(part)[0] for part in parts]
            names = [part.attrib["label"].strip() for part in parts]
            return Points(points, names) if any(visibility for _, _, visibility in points) else None
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            return shapes.bitmap(_bitmap(element.attrib["rle"], height, width), left, top)
    raise ValueError(f"<{element.tag}> is no shape of CVAT's")


def _coordinates(element: Element) -> list[float]:
    return shapes.checked(map(float, element.attrib["points"].replace(";", ",").split(",")))


def _keypoints(element: Element) -> list[Keypoint]:
    if element.get("outside") == "1":
        return [(0.0, 0.0, 0)]
    flat, visibility = _coordinates(element), 1 if element.get("occluded") == "1" else 2
    if len(flat) % 2:
        raise ValueError("a point needs an x and a y")
    return [(x, y, visibility) for x, y in zip(flat[::2], flat[1::2], strict=True)]


def _bitmap(text: str, height: int, width: int) -> Array:
    """Unlike COCO's, the runs go by rows, within the mask's own box."""
    runs = [int(run) for run in text.split(",")]
    if not 0 < height * width <= limits.IMAGE_PIXELS:
        raise ValueError(f"a mask of {width}x{height} is past the limit for an image, or empty")
    if sum(runs) == (height + 1) * (width + 1):  # Early versions stated one pixel less.
        height, width = height + 1, width + 1
    if min(runs) < 0 or sum(runs) != height * width:
        raise ValueError(f"a mask's run lengths do not add up to its {width}x{height}")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
