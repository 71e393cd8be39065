"""From stored fields back to scenes, by asking the arrangement that made them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from .._codecs.images import decode_image
from .._errors import UsageError
from .._recipes.catalogue import build_arrangement, named_entry
from ..transforms._arrangements.base import Arrangement, Columns, Context
from ..transforms._arrangements.tensor import ImageTensor
from ..transforms._kernels.geometry import turn_pixels
from ..transforms._sample import Array
from ..transforms._scene import Scene


class SceneReader:
    """Turns batches, as `read` gives them, into scenes. Padding slots are passed over.

    `recipe` is the manifest's. None of a user's operations is imported.
    """

    def __init__(
        self, recipe: Mapping[str, Any], classes: Sequence[str], class_ids: Sequence[int]
    ) -> None:
        self.tensor = msgspec.convert(recipe["image"], ImageTensor)
        self.arrangement = _arrangement_of(recipe)
        self._context = Context(classes, class_ids, self.tensor)
        self._sources: dict[str, str] = recipe["fields"]

    def scenes(self, batch: Mapping[str, Any]) -> Iterator[Scene]:
        columns = {source: batch[name] for name, source in self._sources.items()}
        for slot, key in enumerate(batch["key"]):
            if key:
                scene = Scene(key, self._picture(key, columns, slot))
                yield self.arrangement.to_scene(scene, columns, slot, self._context)

    def _picture(self, key: str, columns: Columns, slot: int) -> Array | None:
        if (name := self.arrangement.image_field) in columns:
            return np.asarray(self.tensor.pictures(columns[name][slot][None])[0])
        if (name := self.arrangement.encoded_field) in columns:
            stored = decode_image(columns[name][slot], key)
            return turn_pixels(stored.pixels, stored.orientation)
        return None


def _arrangement_of(recipe: Mapping[str, Any]) -> Arrangement:
    """A user's arrangement that is not at hand leaves the images, without their labels."""
    name, parameters = named_entry(recipe["arrangement"], "arrangement")
    try:
        return build_arrangement(name, parameters)
    except UsageError:
        if ":" not in name:
            raise
        return Arrangement()
