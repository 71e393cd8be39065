"""An output as a `tf.data.Dataset`, made of TensorFlow's own operations; or a loader as one."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

try:
    import tensorflow as tf
except ModuleNotFoundError as error:
    if error.name != "tensorflow":
        raise
    raise ModuleNotFoundError(
        "beam_prep.tensorflow needs TensorFlow; run `pip install tensorflow`", name="tensorflow"
    ) from None

from ._errors import UsageError
from ._loader import loader as live
from ._output.formats.base import Damaged
from ._output.formats.columns import TEXT_TYPES, flatten
from ._output.formats.example import bytes_feature, encode_example, int_feature
from ._output.formats.framing import OVERHEAD
from ._output.manifest import damaged
from ._output.reader import StoredOutput, read
from .transforms._arrangements.base import Field
from .transforms._arrangements.tensor import ImageTensor

__all__ = ["dataset"]

_Tensors = dict[str, Any]
_OPEN_FILES = 2
_DEFAULT_BUFFER = -1
# The writer flushes after each batch, so behind a header one batch's bytes inflate alone.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"


def dataset(
    output: str | os.PathLike[str] | live.Loader,
    rank: int | None = None,
    world_size: int | None = None,
    *,
    epoch: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    start_step: int = 0,
) -> "tf.data.Dataset":
    """The batches that `beam_prep.read` gives for the same arguments, in the same order.

    Each element is a dictionary of the recipe's fields and `key`. Text is `tf.string`, and a field
    whose size differs between samples is a `tf.RaggedTensor`.

    `output` may also be a `beam_prep.Loader`. Without `epoch`, each pass is then the next epoch.
    """
    if isinstance(output, live.Loader):
        loader = live.adapted(output, rank, world_size, shuffle=shuffle, seed=seed)
        return _live_dataset(loader, epoch, start_step)
    rank, world_size = rank or 0, 1 if world_size is None else world_size
    read(output, rank, world_size, epoch=epoch, seed=seed, start_step=start_step)  # For its checks.
    stored = StoredOutput(output)
    numbers = list(stored.batch_numbers(rank, world_size, epoch, seed if shuffle else None))
    numbers = numbers[start_step:]
    if stored.manifest.pack is not None:
        return _generated(lambda: map(stored.batch, numbers), stored.target.fields, len(numbers))
    is_bin = stored.manifest.settings["format"] == "bin"
    try:
        places = (_bin_places if is_bin else _record_places)(stored, numbers)
    except Damaged as fault:
        raise damaged(stored.folder, fault) from None
    plain = tf.autograph.experimental.do_not_convert
    batches = tf.data.Dataset.from_tensor_slices(places)
    if not is_bin:
        # Each place gives one element, so taking turns among them keeps the order.
        records = plain(lambda file, span: _records_at(stored, file, span))
        batches = batches.interleave(
            records, _OPEN_FILES, num_parallel_calls=_OPEN_FILES, deterministic=True
        )
    restore = plain(lambda data: (_load_bins if is_bin else _parse_records)(stored, data))
    batches = batches.map(restore, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
    return batches.apply(tf.data.experimental.assert_cardinality(len(numbers)))


def _live_dataset(loader: live.Loader, epoch: int | None, start_step: int) -> "tf.data.Dataset":
    if epoch is None and start_step:
        raise UsageError("start_step needs the epoch that it is in")
    if min(epoch or 0, start_step) < 0:
        raise UsageError("epoch and start_step cannot be negative")
    epochs = itertools.count() if epoch is None else itertools.repeat(epoch)
    steps = max(0, len(loader) - start_step)
    return _generated(lambda: loader.epoch(next(epochs), start_step), live.fields_of(loader), steps)


def _generated(
    start_pass: Callable[[], Iterator[dict[str, Any]]], own_fields: Mapping[str, Field], steps: int
) -> "tf.data.Dataset":
    """Batches that are made or read in Python."""
    fields = {**own_fields, "key": Field("str", nesting=1)}

    def batches() -> Iterator[_Tensors]:
        for batch in start_pass():
            yield {name: _fed(batch[name], field) for name, field in fields.items()}

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator,unused-ignore]
    def restore(fed: _Tensors) -> _Tensors:
        for name, field in fields.items():
            if field.nesting:
                values, shapes, lengths = fed[name]
                fed[name] = _nested(_leaves(values, shapes, field), lengths, field)
        return fed

    signature = {name: _fed_signature(field) for name, field in fields.items()}
    restored = tf.data.Dataset.from_generator(batches, output_signature=signature).map(restore)
    return restored.apply(tf.data.experimental.assert_cardinality(steps))


def _fed(column: Any, field: Field) -> Any:
    """An array as it is; nested lists as they are stored."""
    if not field.nesting:
        return column
    values, shapes, lengths = flatten(column, field)
    joined = np.array([value.tobytes() for value in values], object)
    return joined, np.array(shapes, np.int64), np.array(lengths, np.int64)


def _fed_signature(field: Field) -> Any:
    if not field.nesting:
        return tf.TensorSpec(field.shape or None, field.dtype)
    return tuple(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int64, tf.int64))


def _record_places(stored: StoredOutput, numbers: list[int]) -> tuple[Any, ...]:
    """For each batch: its file, and the offset, length, bytes that follow and record count."""
    target, layout = stored.target, stored.manifest.layout
    sizes = {file.path: file.bytes for file in stored.manifest.files}
    names = [stored.format.shard_files(target, shard)[0] for shard in range(layout.shards)]
    files, spans = [], []
    for number in numbers:
        name, (offset, length) = names[layout.shard_of(number)], stored.entry(number)
        count = len(layout.positions(number)) if target.is_per_sample else 1
        files.append(target.path(name))
        spans.append((offset, length, sizes[name] - offset - length, count))
    return tf.constant(files, tf.string), np.array(spans, np.int64).reshape(-1, 4)


def _records_at(stored: StoredOutput, file: Any, span: Any) -> Any:
    """A dataset of one element: the records of one batch."""
    offset, length, following, count = span[0], span[1], span[2], span[3]
    if stored.target.is_gzip:
        piece = tf.data.FixedLengthRecordDataset(file, length, offset, following)
        member = tf.strings.join([_GZIP_HEADER, piece.get_single_element()])
        return tf.data.Dataset.from_tensors(
            _unframed(tf.io.decode_compressed(member, "GZIP"), count)
        )
    # Only the raw operation can start at an offset.
    reader = tf.raw_ops.TFRecordDatasetV2(
        filenames=file, compression_type="", buffer_size=_DEFAULT_BUFFER, byte_offsets=offset
    )
    stream = tf.data.experimental.from_variant(reader, tf.TensorSpec([], tf.string))
    return stream.take(count).batch(count)


def _parse_records(stored: StoredOutput, records: Any) -> _Tensors:
    if stored.target.is_per_sample:
        return _parse_samples(records, stored.target.fields)
    return _restore(stored, _parse_batch(records[0], stored.target.fields))


def _unframed(data: Any, count: Any) -> Any:
    def after(start: Any, _: Any) -> Any:
        size = tf.strings.substr(data, start, tf.constant(8, tf.int64))
        return start + tf.io.decode_raw(size, tf.int64)[0] + OVERHEAD

    ends = tf.scan(after, tf.range(count), tf.constant(0, tf.int64))
    starts = tf.pad(ends[:-1], [[1, 0]])
    return tf.strings.substr(data, starts + 12, ends - starts - OVERHEAD)


def _bin_places(stored: StoredOutput, numbers: list[int]) -> tuple[Any, ...]:
    """For each batch, an Example like a batch record, with a file's path in place of its bytes."""
    target, layout, wanted = stored.target, stored.manifest.layout, set(numbers)
    examples = {}
    for shard in {layout.shard_of(number) for number in wanted}:
        files = iter(stored.format.shard_files(target, shard))
        for number in layout.batches_in(shard):
            paths = {name: target.path(next(files)) for name in target.fields}
            if number not in wanted:
                continue
            entry = stored.entry(number)
            features = {"key": bytes_feature(key.encode() for key in entry["keys"])}
            for name, form in entry["fields"].items():
                features[name] = bytes_feature([os.fsencode(paths[name])])
                features |= {f"{name}/{part}": int_feature(form[part]) for part in form}
            examples[number] = b"".join(map(bytes, encode_example(features)))
    return (tf.constant([examples[number] for number in numbers], tf.string),)


def _load_bins(stored: StoredOutput, example: Any) -> _Tensors:
    parsed = _parse_batch(example, stored.target.fields)
    for name, field in stored.target.fields.items():
        data, sizes = tf.io.read_file(parsed[name][0]), parsed[f"{name}/shape"]
        if field.dtype in TEXT_TYPES:
            parsed[name] = tf.strings.substr(data, tf.cumsum(sizes, exclusive=True), sizes)
        else:
            parsed[name] = data[None]
    return _restore(stored, parsed)


def _parse_samples(records: Any, fields: Mapping[str, Field]) -> _Tensors:
    features = {"key": tf.io.FixedLenFeature([], tf.string)}
    for name, field in fields.items():
        is_text = field.dtype in TEXT_TYPES
        dtype = tf.string if is_text else tf.as_dtype(field.dtype)
        if field.nesting > is_text:
            features[name] = tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
        else:
            features[name] = tf.io.FixedLenFeature([], dtype)
    return dict(tf.io.parse_example(records, features))


def _parse_batch(record: Any, fields: Mapping[str, Field]) -> _Tensors:
    texts, numbers = (
        tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)
        for dtype in (tf.string, tf.int64)
    )
    features = {"key": texts}
    for name in fields:
        features |= {name: texts, f"{name}/shape": numbers, f"{name}/lengths": numbers}
    return dict(tf.io.parse_single_example(record, features))


def _restore(stored: StoredOutput, parsed: _Tensors) -> _Tensors:
    batch, store = {"key": parsed["key"]}, stored.manifest.settings["store_images"]
    for name, field in stored.target.fields.items():
        values, shapes = parsed[name], parsed[f"{name}/shape"]
        if name == stored.image_field and store != "default":
            picture = _picture_reader(store, values, shapes)
            batch[name] = _stack(stored.tensor, picture, parsed["key"])
        elif field.nesting:
            batch[name] = _nested(_leaves(values, shapes, field), parsed[f"{name}/lengths"], field)
        else:
            array = tf.reshape(tf.io.decode_raw(values[0], field.dtype), shapes)
            batch[name] = tf.ensure_shape(array, field.shape)
    return batch


def _leaves(values: Any, shapes: Any, field: Field) -> Any:
    """The innermost values in a row. Arrays differ only in their first side."""
    if field.dtype in TEXT_TYPES:
        return values
    numbers = tf.io.decode_raw(tf.strings.reduce_join(values), field.dtype)
    rows = tf.reshape(numbers, [-1, *field.shape[1:]])
    return tf.RaggedTensor.from_row_lengths(rows, shapes[:: len(field.shape)])


def _nested(leaves: Any, lengths: Any, field: Field) -> Any:
    """`lengths` runs depth first: the batch's, then each sample's followed by its own lists'."""
    if field.nesting == 1:
        return leaves
    if field.nesting == 2:
        return tf.RaggedTensor.from_row_lengths(leaves, lengths[1:])
    own = lengths[1:]
    ends = tf.scan(lambda at, _: at + 1 + own[at], tf.range(lengths[0]), tf.constant(0, tf.int64))
    heads = tf.pad(ends[:-1], [[1, 0]])
    inner = tf.gather(own, tf.ragged.range(heads + 1, ends).flat_values)
    return tf.RaggedTensor.from_nested_row_lengths(leaves, [tf.gather(own, heads), inner])


def _picture_reader(store: str, values: Any, shapes: Any) -> Callable[[Any], Any]:
    if store == "png":
        return lambda slot: tf.io.decode_png(values[slot], 3)
    if store == "jpeg":
        return lambda slot: tf.io.decode_jpeg(values[slot], 3, dct_method="INTEGER_ACCURATE")
    sides = tf.reshape(shapes, [-1, 3])
    splits = tf.pad(tf.cumsum(tf.reduce_prod(sides, axis=1)), [[1, 0]])
    levels = tf.io.decode_raw(tf.strings.reduce_join(values), tf.uint8)
    return lambda slot: tf.reshape(
        levels[splits[slot] : splits[slot + 1]], [sides[slot, 0], sides[slot, 1], 3]
    )


def _stack(tensor: ImageTensor, picture: Callable[[Any], Any], keys: Any) -> Any:
    """`ImageTensor.stack`, in TensorFlow."""

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator,unused-ignore]
    def normalised(slot: Any) -> Any:
        levels = picture(slot)[..., ::-1] if tensor.channels == "bgr" else picture(slot)
        values = tf.gather(
            tensor.table.ravel(), tf.cast(levels, tf.int32) + tf.constant([0, 256, 512])
        )
        if tensor.short_side or tensor.long_side:
            values = _zoomed(tensor, values)
        values = tf.where(tf.equal(keys[slot], ""), tf.zeros_like(values), values)
        return tf.ensure_shape(values, [None, None, 3])

    count = tf.size(keys, tf.int64)
    images = tf.data.Dataset.range(count).map(normalised).padded_batch(count).get_single_element()
    if tensor.pad_to:
        below, right = tf.unstack(-tf.shape(images)[1:3] % tensor.pad_to)
        images = tf.pad(images, [[0, 0], [0, below], [0, right], [0, 0]])
    images = tf.ensure_shape(images, [None, None, None, 3])
    return tf.transpose(images, [0, 3, 1, 2]) if tensor.layout == "chw" else images


def _zoomed(tensor: ImageTensor, picture: Any) -> Any:
    """OpenCV's bilinear resize by a factor. `tf.image.resize` would go by the rounded size."""
    size = tf.cast(tf.shape(picture)[:2], tf.float64)
    short, long = tf.reduce_min(size), tf.reduce_max(size)
    factor = tensor.short_side / short if tensor.short_side else tf.ones_like(short)
    if tensor.long_side:
        is_too_long = tf.round(factor * long) > tensor.long_side
        factor = tf.where(is_too_long, tensor.long_side / long, factor)
    values = tf.cast(picture, tf.float32)
    for axis, shape in ((1, [-1, 1]), (0, [-1, 1, 1])):
        centres = (tf.range(tf.round(factor * size[axis])) + 0.5) / factor - 0.5
        centres = tf.clip_by_value(centres, 0, size[axis] - 1)
        low, high = (
            tf.gather(values, tf.cast(edge(centres), tf.int32), axis=axis)
            for edge in (tf.floor, tf.math.ceil)
        )
        values = low + (high - low) * tf.reshape(tf.cast(centres % 1, tf.float32), shape)
    return tf.cast(tf.round(values), tf.uint8) if tensor.dtype == "uint8" else values
