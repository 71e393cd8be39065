"""From decoded samples to a model's fields. It knows no job, no path and no Beam."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from .._errors import DataError, SampleError, describe_exception
from .._model.batch import Cast
from .._model.randomness import generator, reseed
from .._model.reference import Dataset
from .._model.settings import Settings
from .._output.formats.columns import check_types
from .._recipes.recipe import Recipe, offered_fields
from ..transforms import apply
from ..transforms._arrangements.base import Arrangement, Columns, Context, Field
from ..transforms._arrangements.pack import Pack
from ..transforms._kernels.encoding import encode_image
from ..transforms._kernels.visibility import as_shown
from ..transforms._labels import in_words
from ..transforms._operations.chain import Ensemble
from ..transforms._operations.composing import for_step
from ..transforms._sample import IGNORE, Note, Sample
from .metadata_fields import MetadataField, find_column, metadata_field, with_typed_metadata
from .stored_files import with_stored_file


class Encoded(NamedTuple):
    fields: Columns
    keys: list[str]
    """A padding slot has the key ""."""
    notes: list[tuple[str, Note]]
    """What was repaired, each with its sample's key."""


@dataclass(frozen=True)
class Preparer:
    """A recipe, ready to be applied to the samples of one dataset."""

    recipe: Recipe
    settings: Settings
    dataset: Dataset

    def augment(
        self, samples: Sequence[Sample], epoch: int, step: int, cast: Cast, others: Sequence[Sample]
    ) -> list[Sample]:
        """A sample's draws follow from (seed, epoch, key); a batch's from (seed, epoch, step).

        `others` are the rest of the cast, which belong to other batches.
        """
        if not self.recipe.operations:
            return list(samples)
        seed = self.settings.seed

        def draws(position: int, every: int) -> np.random.Generator:
            return generator("step", seed, epoch, position, step // every)

        operations = [
            for_step(operation, partial(draws, position))
            for position, operation in enumerate(self.recipe.operations)
        ]
        members = [one.replace(epoch=epoch) if epoch else one for one in (*samples, *others)]
        streams: list[tuple[object, ...]] = [("sample", seed, epoch, one.key) for one in members]
        if self.settings.is_sampled and len(cast.positions) == len(members):
            # Each occurrence of a sample has its own.
            streams = [(*stream, at) for stream, at in zip(streams, cast.positions, strict=True)]
        if cast.partners:
            generators = [generator(*stream) for stream in streams]
            finished = Ensemble(operations, members, cast.partners, generators).finished
        else:
            rng = generator()

            def finished(number: int) -> Sample:
                return apply(operations, members[number], reseed(rng, *streams[number]))

        augmented = []
        for number, sample in enumerate(samples):
            try:
                augmented.append(finished(number))
            except SampleError:
                raise
            except Exception as error:
                raise DataError(
                    f"{sample.key}: an operation failed with {describe_exception(error)}; "
                    "correct the operation or its parameters"
                ) from error
        return augmented if self.arrangement._keeps_cut_boxes else list(map(as_shown, augmented))

    def encode(self, samples: Sequence[Sample]) -> Encoded:
        """One batch, padded if the settings ask for it."""
        samples, recipe, context = self._with_padding(samples), self.recipe, self.context()
        if image_field := self.arrangement.image_field:
            self._check_sizes(samples)
            context.canvas = recipe.tensor.canvas([sample.size for sample in samples])
        if recipe.is_per_sample:
            samples = [with_stored_file(one, self.settings, self.dataset) for one in samples]
        if self._is_pack:
            samples = [self._for_pack(sample) for sample in samples]
        columns = self._arrange(samples, context)
        if image_field and image_field in recipe.fields.values():
            columns = {image_field: self._images(samples)} | columns  # The last use of the pixels.
        for sample in samples:
            if sample.original:
                sample.original.check()  # Nothing may have looked at its pixels.
        notes = [(sample.key, note) for sample in samples for note in sample.notes]
        if not (recipe.needs & {"segments", "mask"} or recipe.draws_masks(self.dataset)):
            notes = [(key, note) for key, note in notes if note.reason != "no_outline"]
        fields = {name: columns[source] for name, source in recipe.fields.items()}
        for name, field in self._metadata_fields().items():
            fields[name] = field.values(context.arranged or samples)
        return Encoded(
            fields,
            [sample.key for sample in samples],
            notes + context.notes,
        )

    def fields(self) -> dict[str, Field]:
        """The form of each field that `encode` gives."""
        arrangement = self.arrangement
        forms = offered_fields(arrangement, self.recipe.tensor)
        if arrangement.image_field and self.settings.store_images == "uint8":
            forms[arrangement.image_field] = Field("uint8", (None, None, 3), nesting=1)
        elif arrangement.image_field and self.settings.store_images != "default":
            forms[arrangement.image_field] = Field("bytes", nesting=1)
        own = {name: forms[source] for name, source in self.recipe.fields.items()}
        return own | {name: field.form for name, field in self._metadata_fields().items()}

    @cached_property
    def arrangement(self) -> Arrangement:
        """The recipe's, in the form that the dataset calls for."""
        arrangement = self.recipe.arrangement
        if not (self.dataset.is_multi_label and "label" in self.recipe.needs):
            return arrangement
        try:
            return arrangement.for_several_labels()
        except ValueError as error:
            raise DataError(
                f"this dataset is multi-label, but in {self.recipe.name} {error}; "
                "use pack, or a classification recipe such as classify-train"
            ) from None

    @cached_property
    def kept(self) -> Dataset:
        """The dataset with only the labels that are read, and the metadata that is asked for."""
        dataset, names = self.dataset, self.settings.columns
        labels = self.recipe.labels_from(dataset)
        keeps_all = names is None and self._is_pack
        chosen = [find_column(dataset, name)[0] for name in names or ()]
        attributes = dataset.attributes if "boxes" in labels else ()
        return replace(
            dataset,
            labels=tuple(sorted(labels)),
            metadata=tuple(one for one in dataset.metadata if keeps_all or one in chosen),
            attributes=tuple(one for one in attributes if keeps_all or one in chosen),
        )

    @property
    def _is_pack(self) -> bool:
        return isinstance(self.arrangement, Pack)

    def _metadata_fields(self) -> dict[str, MetadataField]:
        names, is_per_sample = self.settings.columns or (), self.recipe.is_per_sample
        fields = {
            name: metadata_field(self.dataset, name, is_per_sample=is_per_sample) for name in names
        }
        return {} if self._is_pack else fields

    def _for_pack(self, sample: Sample) -> Sample:
        """A pack's columns follow from the plan, so what was added since would be lost."""
        dataset = self.dataset
        if sample._shares and "label" in self.recipe.labels_from(dataset):
            raise DataError(
                f"{sample.key} is mixed from several samples, but a pack has no place for the "
                "weights of their classes; mix in the recipe that reads the pack"
            )
        added = set(sample.metadata).difference(column.name for column in dataset.metadata)
        kinds: dict[str, object] = {
            "label": sample.label != -1 or sample.labels,
            "text": sample.text,
        }
        kinds |= {"mask": sample.mask is not None, "boxes": len(sample.objects)}
        new = [kind for kind in self.recipe.wants.difference(self.kept.labels) if kinds.get(kind)]
        if added or new:
            raise DataError(
                f"{sample.key} gained {in_words(new) or f'the metadata {min(added)!r}'} after "
                "planning, which a pack has no place for; add them before WriteDataset, to the "
                "samples of DecodeSamples"
            )
        return with_typed_metadata(sample, dataset)

    def context(self) -> Context:
        store, kept = self.settings.store_images, self.kept
        return Context(
            self.dataset.classes,
            self.dataset.class_ids,
            self.recipe.tensor,
            image_format=store if store in ("jpeg", "png") else None,
            jpeg_quality=self.settings.jpeg_quality,
            keypoint_names=self.dataset.keypoint_names,
            is_multi_label=self.dataset.is_multi_label,
            metadata=[column.name for column in kept.metadata],
            attributes=[column.name for column in kept.attributes],
            has_cut_pictures=self.dataset.has_cut_pictures,
        )

    def _arrange(self, samples: Sequence[Sample], context: Context) -> Columns:
        arrangement = self.arrangement
        place = f"the batch that starts with {samples[0].key}"
        try:
            columns = arrangement(samples, context)
            forms = arrangement.fields()
            check_types(columns, {name: forms[name] for name in forms.keys() & columns.keys()})
        except SampleError:
            raise
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error
        except Exception as error:
            raise DataError(
                f"{place}: the arrangement failed with {describe_exception(error)}"
            ) from error
        if missing := set(self.recipe.fields.values()) - {*columns, arrangement.image_field}:
            raise DataError(
                f"{type(arrangement).__name__} lists the field {min(missing)!r} but did not "
                "return it; correct the arrangement"
            )
        return columns

    def _with_padding(self, samples: Sequence[Sample]) -> list[Sample]:
        """A stand-in, which only lends its size to an empty batch, is padding too."""
        real = [sample for sample in samples if sample.key]
        slots = self.settings.batch_size if self.settings.remainder == "pad" else len(samples)
        if len(real) == slots:
            return real
        last = samples[-1]
        mask = None if last.mask is None else np.full_like(last.mask, IGNORE)
        padding = Sample("", np.zeros((*last.size, 3), np.uint8), mask, image_id=-1)
        return real + [padding] * (slots - len(real))

    def _check_sizes(self, samples: Sequence[Sample]) -> None:
        first = samples[0]
        other = next((sample for sample in samples if sample.size != first.size), None)
        if other and self.recipe.tensor.stacked and self.recipe.tensor.pad_to is None:
            described = (f"{one.key} is {one.size[1]}x{one.size[0]}" for one in (first, other))
            raise DataError(
                f"{' but '.join(described)}, and one batch must have one size; "
                "use --batch-size 1, or add a resize to the recipe"
            )

    def _images(self, samples: Sequence[Sample]) -> Any:
        if (store := self.settings.store_images) == "default":
            pictures = [sample._picture for sample in samples]
            return self.recipe.tensor.stack(pictures, blank=[not sample.key for sample in samples])
        images = [sample.image for sample in samples]
        if store == "uint8":
            return images
        return [encode_image(image, store, self.settings.jpeg_quality) for image in images]
