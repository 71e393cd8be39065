"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with shapes in percent."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import DataError
from ..._model.reference import File, Skip
from ..._storage import paths
from ..common import class_lists
from ..common.base import Listing, Request
from ..common.fields import flattened
from ..common.named_labels import NamedSample
from . import layouts
from .label_studio_regions import Result, is_region, size_of, to_shapes, value_of

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "corners", "label", "text"})
OPTIONS = frozenset({"images", "classes"})

_SIGN = re.compile(
    r'\A\s*\[\s*\{.*?("(from_name|was_cancelled|inner_id|annotation_id|original_width)"\s*:'
    r'|"result"\s*:\s*\[)',
    re.DOTALL,
)
_ADDRESS = re.compile(r"^(\w+://[^/]*)?/*(data/local-files/\?d=|data/(?=upload/))?")
_UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}(-|__)")
_ABOUT_THE_WORK = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
)
"""Keys of JSON-MIN. Annotators' addresses reach no output."""


def _files(request: Request) -> list[str]:
    return layouts.find_documents(request, (".json",), _SIGN)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    images = request.tree.files_below(request.images or request.root, SUFFIXES)
    parse = partial(_samples, request, set(map(paths.name, images)))
    found = layouts.read_documents(request, _files(request), parse, "Label Studio")
    listing = found.listing(request, class_lists.class_file(request, request.root))
    return dataclasses.replace(listing, _label_frame="stated")  # Percentages fit any size.


def _samples(request: Request, images: set[str], file: File, data: bytes) -> Iterator[NamedSample]:
    tasks = documents.parse_json(file, data, list[dict[str, Any]])
    for number, task in enumerate(_unabridged(tasks), 1):
        try:
            yield _sample(request, images, file, task)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            fact = f"is not a task with one image, as Label Studio exports it ({error!r})"
            raise DataError(f"{file.path}: entry {number} {fact}") from None


def _sample(request: Request, images: set[str], file: File, task: dict[str, Any]) -> NamedSample:
    addresses = {
        key: _path_in(value) for key, value in task["data"].items() if isinstance(value, str)
    }
    keys = [key for key, path in addresses.items() if paths.suffix(path) in SUFFIXES]
    [key] = ["image"] if "image" in keys else keys
    name = addresses[key]
    if paths.name(name) not in images:  # An upload is stored under a longer name than its file's.
        original = _UPLOAD_PREFIX.sub("", paths.name(name))
        name = original if original in images else name
    listed = task.get("annotations") or task.get("completions") or ()
    done = [one for one in listed if not (one.get("was_cancelled") or one.get("skipped"))]
    done.sort(key=lambda one: (bool(one.get("ground_truth")), str(one.get("created_at") or "")))
    results = (done[-1].get("result") or []) if done else []
    regions = defaultdict(list)
    for number, result in enumerate(filter(is_region, results)):
        regions[result.get("id") or number].append(result)
    sample = layouts.sample_of(request, file, name, to_shapes(regions), size_of(results))
    sample.reference.metadata = flattened(task["data"], [key])
    sample.left_out = [
        *["other annotations of the same image"] * (len(done) - 1),
        *["predictions"] * len(task.get("predictions") or ()),
    ]
    _add_image_labels(sample, [one for one in results if not is_region(one)])
    if not done:
        sample.reference.skip = Skip("no_annotation", f"{name} has not been annotated", bad=False)
    return sample


def _path_in(address: str) -> str:
    """The address is never fetched."""
    return unquote(_ADDRESS.sub("", address).partition("?")[0])


def _add_image_labels(sample: NamedSample, results: Sequence[Result]) -> None:
    for result in results:
        kind, value = result.get("type"), value_of(result)
        if kind in ("choices", "taxonomy"):
            sample.tags = [*sample.tags, *value]
        elif kind == "textarea" and not sample.reference.text:
            sample.reference.text = " ".join(value)
        elif value is not None:
            sample.reference.metadata |= flattened(
                {result["from_name"]: " ".join(value) if kind == "textarea" else value}
            )
        else:
            sample.left_out = [*sample.left_out, f"results of the type {kind}"]


def _unabridged(tasks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """JSON-MIN has a flat record for each annotation. Those of one task are joined again."""
    whole: dict[object, dict[str, Any]] = {}
    for number, record in enumerate(tasks):
        if isinstance(record.get("data"), dict):
            whole[number,] = record
            continue
        data, results = {}, list[Result]()
        for name, value in record.items():
            if own := list(_results_in(name, value, results)):
                results += own
            elif name not in _ABOUT_THE_WORK:
                data[name] = value
        task = whole.setdefault(str(record.get("id", number)), {"data": data, "annotations": []})
        if results or record.get("annotation_id"):
            task["annotations"].append({"result": results, "created_at": record.get("created_at")})
    return list(whole.values())


def _results_in(name: str, value: Any, earlier: Sequence[Result]) -> Iterator[Result]:
    """JSON-MIN keeps no types or ids. It calls the controls as the project's template does."""
    if isinstance(value, dict) and "choices" in value:
        yield {"type": "choices", "value": value}
    elif name in ("choice", "choices") and isinstance(value, str):
        yield {"type": "choices", "value": {"choices": [value]}}
    elif name == "transcription" and earlier:
        texts = value if isinstance(value, list) else [value]
        for region, text in zip(
            dict.fromkeys(one.get("id") for one in earlier), texts, strict=False
        ):
            yield {
                "id": region,
                "type": "textarea",
                "from_name": name,
                "value": {"text": [text], "x": 0},
            }
    elif isinstance(value, list):
        for one in (one for one in value if isinstance(one, dict) and "original_width" in one):
            place = [one.get(key) for key in ("x", "y", "width", "height", "points", "rle")]
            yield {**one, "id": str(place), "from_name": name, "value": one}
