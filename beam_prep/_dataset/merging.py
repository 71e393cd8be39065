"""Making one dataset of several: one class list, and keys, places and image ids that differ."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

from msgspec.structs import replace

from .._errors import DataError
from .._model.classes import ids_from_one, renumbered, through
from .._model.reference import Dataset, Origin, Reference
from .._model.split_names import standard_name
from .._recipes.recipe import Recipe
from .._storage import paths
from ..transforms._labels import KINDS
from .class_lists import joined_classes
from .classes import BACKGROUND, check_mask_classes, draws_mask, with_drawn_classes

T = TypeVar("T")

COMPARED_ONLY = "/"
"""In place of a split, for an origin that is only searched for duplicates and is not written."""
BASIS = "//"
"""The same, for one that is listed only for the split to go by."""

_NUMBERED_POINT = re.compile(r"\D*\d+")


class Merger:
    """Joins listings, each given as an `Origin` with its name, its dataset and its count.

    Those with a `split` keep to it. The others are pooled.
    """

    def __init__(
        self,
        recipe: Recipe,
        listings: Sequence[Origin],
        warnings: Iterable[str] = (),
        *,
        first_index: int = 0,
        basis: "Merger | None" = None,
    ) -> None:
        """`basis` joins the listings that the split goes by, if those are others."""
        self.basis = basis
        datasets = [listing.dataset for listing in listings]
        classes, class_ids, positions = joined_classes(recipe, listings)
        self.listings: list[Origin] = [
            replace(
                listing,
                positions=own,
                prefix=_prefix(listing, listings),
                draws_masks=recipe.draws_masks(listing.dataset),
                basis_samples=sum(one.samples for one in basis.listings) if basis else 0,
            )
            for listing, own in zip(listings, positions, strict=True)
        ]
        origins = [_origins_in(listing) for listing in self.listings]
        self._first_origins = [0, *accumulate(map(len, origins))]
        self.starts: list[int] = list(
            accumulate((one.samples for one in listings), initial=first_index)
        )
        self._id_stride = power_of_ten_above(len(listings))
        self._renumbers = [own != tuple(range(len(classes))) for own in positions]
        all_origins = tuple(origin for own in origins for origin in own)
        warnings = (*_own_warnings(listings), *_lacking_labels(recipe, listings), *warnings)
        facts = datasets[0] if len(datasets) == 1 else _joined_facts(recipe, listings)
        self.dataset = replace(
            facts,
            classes=classes,
            class_ids=class_ids,
            warnings=warnings,
            origins=all_origins,
        )
        check_mask_classes(recipe, self.dataset)

    def key(self, listing: int, key: str) -> str:
        return self.listings[listing].prefix + key

    def join(self, listing: int, reference: Reference) -> Reference:
        """Make a reference of that listing one of the merged dataset."""
        own = self.listings[listing]
        if reference.image_id is None:
            reference.image_id = reference.index
        if own.prefix:
            # A source's ids may repeat or be huge. Those that an edit has made do neither.
            number = reference.image_id if reference.window else reference.index
            reference.image_id = number * self._id_stride + listing + 1
            reference.key = own.prefix + reference.key
        reference.index += self.starts[listing]
        reference.origin += self._first_origins[listing]
        if self.dataset.is_multi_label and reference.label >= 0:
            reference.label, reference.labels = -1, (reference.label,)
        if draws_mask(self.dataset, reference):
            return with_drawn_classes(reference, self.dataset)
        return renumbered(reference, own.positions) if self._renumbers[listing] else reference


def is_basis(dataset: Dataset) -> bool:
    return dataset.origins[0].split == BASIS


def _joined_facts(recipe: Recipe, listings: Sequence[Origin]) -> Dataset:
    datasets = [listing.dataset for listing in listings]
    keypoint_names, flip_order = _joined_keypoints(recipe, listings)
    class_info = dict(entry for dataset in reversed(datasets) for entry in dataset.class_info)
    return Dataset(
        source=" + ".join(dict.fromkeys(dataset.source for dataset in datasets)),
        split=_pooled_split([one for one in listings if one.split != COMPARED_ONLY]),
        root=_shared([dataset.root for dataset in datasets], ""),
        boxes=_shared([dataset.boxes for dataset in datasets], "corners"),
        labels=tuple(sorted({kind for dataset in datasets for kind in dataset.labels})),
        keypoint_names=keypoint_names,
        flip_order=flip_order,
        image_bits=_shared([dataset.image_bits for dataset in datasets], None),
        is_multi_label=any(dataset.is_multi_label for dataset in datasets),
        class_info=tuple(class_info.items()),
        left_out=tuple(sorted({loss for dataset in datasets for loss in dataset.left_out})),
    )


def with_background(recipe: Recipe, dataset: Dataset) -> Dataset:
    """For references that were listed before it was known that masks would be drawn from them."""
    if not recipe.draws_masks(dataset) or any(origin.draws_masks for origin in dataset.origins):
        return dataset
    classes = dataset.classes
    if not (classes and classes[0].lower() in BACKGROUND):
        classes = ("background", *classes)
    origins = tuple(
        replace(
            origin,
            dataset=replace(origin.dataset, classes=classes, labels=dataset.labels),
            positions=tuple(range(len(classes))),
            draws_masks=True,
        )
        for origin in dataset.origins
    )
    return replace(dataset, classes=classes, class_ids=ids_from_one(classes), origins=origins)


def power_of_ten_above(number: int) -> int:
    return int(10 ** len(str(number)))


def short_names(inputs: Sequence[str]) -> list[str]:
    """A name for each path: its last part, with as many before it as make them all differ."""
    parts = [re.split("/+", _without_file_suffix(path.strip("/"))) for path in inputs]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["-".join(own[-depth:]) for own in parts]
        if len(set(names)) == len(names):
            return [os.fsencode(name).decode(errors="replace") for name in names]
    return [f"{own[-1]}-{number}" for number, own in enumerate(parts, 1)]


def _without_file_suffix(path: str) -> str:
    """The `.v2` of a folder is part of its name."""
    return paths.without_suffix(path) if paths.suffix(path)[1:].isalpha() else path


def _shared(values: Sequence[T], otherwise: T) -> T:
    return values[0] if len(set(values)) == 1 else otherwise


def _prefix(listing: Origin, listings: Sequence[Origin]) -> str:
    """What tells its keys from the others of its output: the input, the split, both or nothing."""
    if listing.split == COMPARED_ONLY:
        return f"{listing.name}/{listing.dataset.split}/"
    has_several_inputs = any(other.name != listing.name for other in listings)
    siblings = sum((one.name, one.split) == (listing.name, listing.split) for one in listings)
    input = f"{listing.name}/" if has_several_inputs else listing.prefix
    return f"{input}{listing.dataset.split}/" if siblings > 1 else input


def _origins_in(listing: Origin) -> list[Origin]:
    """Itself; or, if it was merged or edited before, those that it was made from."""
    return [
        replace(
            earlier,
            positions=through(earlier.positions, listing.positions),
            split=listing.split or earlier.split,
            prefix=listing.prefix + earlier.prefix,
        )
        for earlier in listing.dataset.origins
    ] or [listing]


def _pooled_split(listings: Sequence[Origin]) -> str:
    splits = [listing.dataset.split for listing in listings]
    return _shared(splits, _shared(list(map(standard_name, splits)), "data"))


def _own_warnings(listings: Sequence[Origin]) -> list[str]:
    has_several_inputs = len({listing.name for listing in listings}) > 1
    warnings = (
        f"{listing.name}: {warning}" if has_several_inputs else warning
        for listing in listings
        for warning in listing.dataset.warnings
    )
    return list(dict.fromkeys(warnings))


def _lacking_labels(recipe: Recipe, listings: Sequence[Origin]) -> list[str]:
    """An image that no one has labelled would pass for one that shows nothing."""
    kinds = {one.name: recipe.labels_from(one.dataset) for one in listings}
    return [
        f"{name} has no {label.words}, although other inputs have; its samples are written without"
        for name, own in kinds.items()
        for kind, label in KINDS.items()
        if not label.is_on_objects
        if kind not in own and any(kind in other for other in kinds.values())
    ]


def _joined_keypoints(
    recipe: Recipe, listings: Sequence[Origin]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The points' names and their mirror order. Points that are only numbered fit any names."""
    datasets = [listing.dataset for listing in listings if listing.dataset.keypoint_names]
    if not datasets:
        return (), ()
    model = min(datasets, key=_has_numbered_points)
    for other in datasets:
        is_alike = other.keypoint_names == model.keypoint_names or (
            _has_numbered_points(other) and len(other.keypoint_names) == len(model.keypoint_names)
        )
        if not is_alike and "keypoints" in recipe.labels_from(other):
            first, second = (", ".join(one.keypoint_names) for one in (model, other))
            raise DataError(
                f"{model.root} has the keypoints {first}, but {other.root} has {second}; "
                "give both the same points in the same order, or use a recipe without them"
            )
    flip_order = next((one.flip_order for one in (model, *datasets) if one.flip_order), ())
    return model.keypoint_names, flip_order


def _has_numbered_points(dataset: Dataset) -> bool:
    return all(map(_NUMBERED_POINT.fullmatch, dataset.keypoint_names))
