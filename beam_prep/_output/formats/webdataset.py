"""WebDataset: plain tar files in which a sample is a run of members with one number."""

import tarfile
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ..._model.reference import Column
from .base import Content, Files, ShardWriter, Target
from .cards import CARD, dataset_card
from .names import distinct_names, suffix_of
from .packs import ContainerWriter, Packed, PackFormat, Split

WIDS_INDEX = "shardindex.json"


class WebDataset(PackFormat):
    suffixes = (".tar",)
    takes_dali_index = True
    tie_name = CARD

    def shard_files(self, target: Target, shard: int) -> list[str]:
        return [_tar_name(target, shard), *target.dali_names(shard), self.table_name(shard)]

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def final_files(self, target: Target) -> Sequence[str]:
        return [WIDS_INDEX, CARD]

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        index, card = _wids_index(target, files), self.tie([Split("", target, files)])
        return {WIDS_INDEX: lambda: [index], CARD: lambda: [card]}

    def tie(self, splits: Sequence[Split]) -> bytes:
        # Left to itself, `datasets` takes the members and their types from five samples.
        indexes = (index for one in splits for index in self.indexes(one.target, one.files))
        formats = sorted({format for index in indexes for format in index.formats})
        features = _features(formats, splits[0].target)
        return dataset_card(splits, "*-of-*.tar", {"dataset_info": {"features": features}})


def _tar_name(target: Target, shard: int) -> str:
    return f"{target.stem(shard)}.tar"


def _wids_index(target: Target, files: Files) -> bytes:
    layout, shards = target.layout, []
    for shard in range(layout.shards):
        name = _tar_name(target, shard)
        count = sum(len(layout.positions(batch)) for batch in layout.batches_in(shard))
        shards.append({"url": name, "nsamples": count, "filesize": files[name].bytes})
    index = {
        "__kind__": "wids-shard-index-v1",
        "wids_version": 1,
        "name": target.dataset.split,
        "shardlist": shards,
    }
    return msgspec.json.format(msgspec.json.encode(index)) + b"\n"


def _features(formats: Sequence[str], target: Target) -> list[dict[str, Any]]:
    """The members and `Record`, as a card spells types."""

    def values(dtype: Any, *names: str) -> list[dict[str, Any]]:
        return [{"name": name, "dtype": dtype} for name in names]

    def lists(dtype: Any, *names: str) -> list[dict[str, Any]]:
        return [{"name": name, "list": dtype} for name in names]

    def named_class() -> dict[str, Any]:
        names = distinct_names(target.dataset.classes)  # `datasets` refuses one that repeats.
        return {"class_label": {"names": {str(n): name for n, name in enumerate(names)}}}

    def of_column(column: Column, depth: int = 0) -> dict[str, Any]:
        dtype: Any = column.dtype if column.is_number else "string"
        for _ in range(len(column.shape) + depth):
            dtype = {"list": dtype}
        return {"name": column.name} | (dtype if isinstance(dtype, dict) else {"dtype": dtype})

    dataset = target.dataset
    labels = set(dataset.labels) - ({"label"} if dataset.is_multi_label else set())
    objects = [
        *lists({"list": "float64"}, "boxes"),
        *lists(named_class() if "boxes" in labels else "int64", "labels"),
        *lists("float64", "areas"),
        *lists("bool", "crowd", "difficult", "truncated"),
        *lists("string", "poses", "rles"),
        *lists({"list": {"list": "float64"}}, "polygons", "keypoints", "corners"),
    ]
    if dataset.attributes:
        objects.append(
            {"name": "attributes", "struct": [of_column(c, 1) for c in dataset.attributes]}
        )
    record = [
        *values("string", "key", "file_name", "format", "text", "mask_path"),
        *values("int64", "image_id", "label", "empty_boxes"),
        *values("int64", "width", "height", "source_width", "source_height"),
        {"name": "objects", "struct": objects},
    ]
    if dataset.is_multi_label and "label" in dataset.labels:
        record += lists(named_class(), "labels")
    if dataset.metadata:
        record.append({"name": "metadata", "struct": list(map(of_column, dataset.metadata))})
    if dataset.has_cut_pictures:
        record += lists("float64", "to_original")
    optional: dict[str, dict[str, Any]] = {
        "label": {"name": "cls", "dtype": named_class()},
        "text": {"name": "txt", "dtype": "string"},
        "mask": {"name": "mask.png", "dtype": "image"},
    }
    return [
        *values("image", *(suffix_of(format)[1:] for format in formats)),
        {"name": "json", "struct": record},
        *(feature for kind, feature in optional.items() if kind in labels),
        *values("string", "__key__", "__url__"),
    ]


class _Writer(ContainerWriter):
    def write(self, sample: Packed) -> None:
        self.index.add(sample.record)
        parts: list[bytes] = []
        entries, offsets, end = [], {}, self.file.size
        for member, (extension, data) in self._contents(sample).items():
            # A key's dots and length would confuse the readers, so it is in the JSON.
            name = f"{sample.number:09d}.{extension}"
            offsets[member], padding = (
                end + tarfile.BLOCKSIZE,
                bytes(-len(data) % tarfile.BLOCKSIZE),
            )
            parts += _header(name, len(data)), data, padding
            entries.append(f"{extension} {offsets[member]} {len(data)} {name}")
            end = offsets[member] + len(data) + len(padding)
        self.file.write(b"".join(parts))
        for member, data in self.members(sample).items():
            self.index.place(member, self.name, offsets.get(member, 0), data)
        self.dali_lines.append(" ".join(entries))

    def _contents(self, sample: Packed) -> dict[str, tuple[str, bytes]]:
        """Each member's extension and bytes. In a merged dataset a sample may lack its mask."""
        record = sample.record
        contents = {
            "image": (suffix_of(record.format)[1:], sample.image),
            "json": ("json", sample.json),
        }
        if sample.mask:
            contents["mask"] = "mask.png", sample.mask
        if "label" in self.labels and not self.target.dataset.is_multi_label:
            contents["label"] = "cls", b"%d" % record.label
        if "text" in self.labels:
            contents["text"] = "txt", record.text.encode()
        return contents

    def close(self) -> bytes:
        self.file.write(bytes(2 * tarfile.BLOCKSIZE))
        self.dali_lines.insert(0, f"v1.2 {len(self.index)}")
        return super().close()


def _header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.mode = size, 0o444
    return member.tobuf(tarfile.USTAR_FORMAT)
