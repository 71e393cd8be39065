"""Renaming, joining, dropping and keeping classes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from .._errors import DataError, UsageError, unknown_name
from .._model.census import classes_in
from .._model.classes import DROPPED, ids_from_one, is_kept, positions_in, renumbered, through
from .._model.reference import Change, Dataset, Reference, Skip
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._sources.common.class_files import BACKGROUND as BACKGROUND_NAMES
from .._sources.common.class_files import UNLABELLED
from ..transforms._sample import IGNORE

BACKGROUND = (*BACKGROUND_NAMES, UNLABELLED)


class ClassEditor:
    """Applies `--class-map` and `--keep-classes` to the references of one merged dataset."""

    def __init__(self, recipe: Recipe, settings: Settings, dataset: Dataset) -> None:
        if not dataset.classes:
            raise UsageError(
                "the input has no class names for --class-map or --keep-classes to go by; "
                "name its classes with --classes"
            )
        self._old = dataset.classes
        self._new = _renamed(dataset.classes, settings.class_map or {})
        classes = _kept(self._new, settings.keep_classes)
        self.positions = positions_in(classes, self._new)
        origins = tuple(
            replace(origin, positions=through(origin.positions, self.positions))
            for origin in dataset.origins
        )
        renames = settings.class_map or {}
        info = {renames.get(name, name): facts for name, facts in reversed(dataset.class_info)}
        self.dataset = replace(
            dataset,
            classes=classes,
            class_ids=ids_from_one(classes),
            class_info=tuple((name, info[name]) for name in classes if name in info),
            origins=origins,
        )
        check_mask_classes(recipe, self.dataset)

    def edit(self, reference: Reference) -> Reference:
        if draws_mask(self.dataset, reference):
            return with_drawn_classes(reference, self.dataset)
        edited = renumbered(reference, self.positions)
        if edited.skip and edited.skip.bad:
            return edited
        if reference.label >= 0 and edited.label == DROPPED:
            detail = f"its class {self._old[reference.label]!r} is not kept"
            return replace(edited, skip=Skip("class_dropped", detail, bad=False))
        dropped = (
            Change("class_dropped", f"an object of the class {self._old[one.label]!r}; taken out")
            for one in reference.objects
            if not is_kept(one, self.positions)
        )
        return replace(edited, changes=(*edited.changes, *dropped, *self._renamings(reference)))

    def _renamings(self, reference: Reference) -> list[Change]:
        """One for each class rather than each object, as nothing is lost."""
        counts = Counter(label for label in classes_in(reference) if self._is_renamed(label))
        return [
            Change("class_renamed", f"{count} of {self._old[label]!r} became {self._new[label]!r}")
            for label, count in counts.items()
        ]

    def _is_renamed(self, label: int) -> bool:
        return self.positions[label] != DROPPED and self._old[label] != self._new[label]


def _renamed(classes: Sequence[str], renames: Mapping[str, str | None]) -> list[str | None]:
    for name in renames:
        if name not in classes:
            raise UsageError("--class-map: " + unknown_name("class", name, classes))
    return [renames.get(name, name) for name in classes]


def _kept(renamed: Sequence[str | None], wanted: Sequence[str] | None) -> tuple[str, ...]:
    classes = dict.fromkeys(name for name in renamed if name is not None)
    if not classes:
        raise UsageError("--class-map drops every class; keep at least one")
    for name in wanted or ():
        if name not in classes:
            raise UsageError("--keep-classes: " + unknown_name("class", name, classes))
    return tuple(wanted or classes)


def draws_mask(dataset: Dataset, reference: Reference) -> bool:
    return dataset.origins[reference.origin].draws_masks and reference.mask is None


def with_drawn_classes(reference: Reference, dataset: Dataset) -> Reference:
    """For a mask that is drawn from outlines: the classes that it will show, or `DROPPED`."""
    positions = dataset.origins[reference.origin].positions
    labels = {0, *(one.label for one in reference.objects if 0 <= one.label < len(positions))}
    return replace(reference, mask_classes=tuple(sorted({positions[one] for one in labels})))


def check_mask_classes(recipe: Recipe, dataset: Dataset) -> None:
    for origin in dataset.origins:
        has_masks = "mask" in recipe.labels_from(origin.dataset)
        if has_masks and IGNORE in origin.positions[:IGNORE] + origin.positions[IGNORE + 1 :]:
            raise DataError(
                f"the class {dataset.classes[IGNORE]!r} would be number {IGNORE}, which means "
                f"ignored in a mask; keep at most {IGNORE} classes"
            )
