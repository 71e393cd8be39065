"""Which of an input's files a reading has accounted for."""

from array import array
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import compress

import numpy as np

from ..._errors import RunError
from ..._model.reference import Reference
from ..._storage.tree import Tree


class Usage:
    def __init__(self, tree: Tree) -> None:
        self.whole_folders: set[str] = set()
        self._tree = tree
        # The hashes of each folder's names take a tenth of the memory of a set.
        self._names: dict[str, array[int]] = defaultdict(lambda: array("q"))

    def add(self, *places: str) -> None:
        """Files, or folders with all that is in them, that no reference names."""
        tree = self._tree
        for path in filter(tree.cache.is_at_hand, places):
            with suppress(RunError):  # What cannot be listed is no part of the dataset.
                is_folder = path in tree.cache.known and tree.folder(path)
                if not is_folder and (file := tree.spelt(path)):
                    self.add_file(file)
                elif folder := tree.folder(path):
                    self.whole_folders.add(folder)

    def add_file(self, path: str) -> None:
        """`add` for a path that the tree gave. Any other is passed over, at no cost."""
        if self._tree.cache.has_file(path):
            folder, _, name = path.rpartition("/")
            self._names[folder].append(hash(name))

    def add_sample(self, reference: Reference) -> None:
        for file in (reference.image, reference.mask, reference.annotation):
            if file:
                self.add_file(file.path)

    def has_files_in(self, folder: str) -> bool:
        return folder in self._names

    def unused_in(self, folder: str, suffixes: Collection[str]) -> list[str]:
        names = self._tree.cache[folder].files
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        is_unused = np.isin(hashes, self._names.get(folder, ()), invert=True)
        return list(self._tree.visible(folder, compress(names, is_unused.tolist()), suffixes))
