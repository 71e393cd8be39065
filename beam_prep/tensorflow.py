"""An output or a loader as a `tf.data.Dataset`."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from ._loader.feeds import Feed, StoredFeed, open_feed
from ._loader.loader import Loader, Rank, whole_number
from ._loader.progress import Progress
from ._output.formats.base import Damaged
from ._output.formats.columns import TEXT_TYPES, flatten
from ._output.manifest import damaged
from ._output.reader import StoredOutput
from .transforms._arrangements.base import Field
from .transforms._arrangements.tensor import ImageTensor

__all__ = ["dataset"]

_Tensors = dict[str, Any]
_OPEN_FILES = 2
_DEFAULT_BUFFER = -1
_PEEK = 10
"""Batches. It is more than were looked at, since `tf.data` fetches ahead."""

_plain = tf.autograph.experimental.do_not_convert


def dataset(
    output: str | os.PathLike[str] | Loader,
    rank: int | None = None,
    world_size: int | None = None,
    *,
    epoch: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    start_step: int = 0,
) -> "tf.data.Dataset":
    """The batches of a stored output or a `beam_prep.Loader`. The arguments are those of `read`.

    Each element is a dictionary of the recipe's fields and `key`. Text is `tf.string`, and a field
    whose size differs between samples is a `tf.RaggedTensor`.

    Without `epoch`, each pass is a loader's next epoch, or all of an output's in a new order.
    """
    feed = open_feed(output, shuffle=shuffle, seed=seed)
    own_rank = feed.own_rank.overridden(rank, world_size)
    epoch = None if epoch is None else whole_number("epoch", epoch)
    start_step = whole_number("start_step", start_step)
    feed.check(own_rank)
    if isinstance(feed, StoredFeed):
        return _stored_dataset(feed, own_rank, epoch, start_step, shuffle)
    return _live_dataset(feed, own_rank, epoch, start_step)


def _live_dataset(feed: Feed, rank: Rank, epoch: int | None, start_step: int) -> "tf.data.Dataset":
    if epoch is None and start_step:
        raise UsageError("start_step needs the epoch that it is in")
    steps, progress, fields = range(start_step, feed.steps(rank)), Progress(_PEEK), _fields(feed)
    # Keras needs to know each tensor's rank, which an arrangement need not state.
    [example] = feed.batches(0, Rank(0, rank.world_size), range(1), in_process=True)
    for name, field in fields.items():
        if not field.nesting and not field.shape:
            fields[name] = field._replace(shape=(None,) * example[name].ndim)

    def next_pass() -> Iterator[_Tensors]:
        batches = feed.batches(progress.upcoming.epoch if epoch is None else epoch, rank, steps)
        for batch in progress.counted(batches, len(steps)):
            yield _fed_batch(batch, fields)

    fed = tf.data.Dataset.from_generator(next_pass, output_signature=_fed_signatures(fields))
    if any(field.nesting for field in fields.values()):
        fed = fed.map(_plain(lambda batch: _unfed(batch, fields)))
    return fed.apply(tf.data.experimental.assert_cardinality(len(steps)))


def _stored_dataset(
    feed: StoredFeed, rank: Rank, epoch: int | None, start_step: int, shuffle: bool
) -> "tf.data.Dataset":
    stored, epochs = feed.stored, feed.stored.manifest.layout.epochs
    settings = stored.manifest.settings
    # TensorFlow can verify the checksums of plain TFRecord files, and of nothing else.
    is_native = settings["format"] == "tfrecord" and not (
        stored.target.is_gzip or stored.manifest.pack
    )

    def places(turn: int) -> Any:
        chosen = range(turn * epochs, (turn + 1) * epochs) if epoch is None else [epoch]
        numbers = [number for each in chosen for number in feed.numbers(each, rank)][start_step:]
        return _record_places(stored, numbers) if is_native else np.array(numbers, np.int64)

    first = places(0)
    if epoch is None and (shuffle or feed.numbers(0, rank) != feed.numbers(epochs, rank)):
        turns, row = itertools.count(), tf.TensorSpec([None, *first.shape[1:]], tf.int64)
        passes = tf.data.Dataset.from_generator(
            lambda: iter([places(next(turns))]), output_signature=row
        )
        rows = passes.unbatch()
    else:
        rows = tf.data.Dataset.from_tensor_slices(first)
    batches = _read_natively(stored, rows) if is_native else _read_in_python(feed, rows)
    return batches.apply(tf.data.experimental.assert_cardinality(len(first)))


def _read_in_python(feed: StoredFeed, numbers: "tf.data.Dataset") -> "tf.data.Dataset":
    fields = _fields(feed)
    signatures = _fed_signatures(fields)
    specs = tf.nest.flatten(signatures)

    def read(number: Any) -> Any:
        return tf.nest.flatten(_fed_batch(feed.stored.batch(int(number)), fields))

    def batch(number: Any) -> _Tensors:
        parts = tf.numpy_function(read, [number], [spec.dtype for spec in specs], stateful=False)
        shaped = map(tf.ensure_shape, parts, (spec.shape for spec in specs))
        return _unfed(tf.nest.pack_sequence_as(signatures, list(shaped)), fields)

    return numbers.map(_plain(batch), num_parallel_calls=_OPEN_FILES, deterministic=True)


def _fields(feed: Feed) -> dict[str, Field]:
    return {**feed.fields, "key": Field("str", nesting=1)}


def _fed_batch(batch: Mapping[str, Any], fields: Mapping[str, Field]) -> _Tensors:
    return {name: _fed(batch[name], field) for name, field in fields.items()}


def _fed_signatures(fields: Mapping[str, Field]) -> _Tensors:
    return {name: _fed_signature(field) for name, field in fields.items()}


def _unfed(fed: _Tensors, fields: Mapping[str, Field]) -> _Tensors:
    for name, field in fields.items():
        if field.nesting:
            values, shapes, lengths = fed[name]
            fed[name] = _nested(_leaves(values, shapes, field), lengths, field)
    return fed


def _fed(column: Any, field: Field) -> Any:
    """An array as it is; nested lists as they are stored."""
    if not field.nesting:
        return column
    values, shapes, lengths = flatten(column, field)
    joined = np.array([value.tobytes() for value in values], object)
    return joined, np.array(shapes, np.int64), np.array(lengths, np.int64)


def _fed_signature(field: Field) -> Any:
    if not field.nesting:
        return tf.TensorSpec(field.shape, field.dtype)
    return tuple(tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int64, tf.int64))


def _record_places(stored: StoredOutput, numbers: Sequence[int]) -> Any:
    """For each batch: its shard, its offset there, and how many records it has."""
    layout, is_per_sample = stored.manifest.layout, stored.target.is_per_sample
    try:
        places = [
            (
                layout.shard_of(n),
                stored.entry(n)[0],
                len(layout.positions(n)) if is_per_sample else 1,
            )
            for n in numbers
        ]
    except Damaged as fault:
        raise damaged(stored.folder, fault) from None
    return np.array(places, np.int64).reshape(-1, 3)


def _read_natively(stored: StoredOutput, places: "tf.data.Dataset") -> "tf.data.Dataset":
    target, shards = stored.target, range(stored.manifest.layout.shards)
    files = tf.constant([target.path(stored.format.shard_files(target, n)[0]) for n in shards])

    def records_at(place: Any) -> Any:
        # Only the raw operation can start at an offset.
        reader = tf.raw_ops.TFRecordDatasetV2(
            filenames=files[place[0]],
            compression_type="",
            buffer_size=_DEFAULT_BUFFER,
            byte_offsets=place[1],
        )
        stream = tf.data.experimental.from_variant(reader, tf.TensorSpec([], tf.string))
        return stream.take(place[2]).batch(place[2])

    def parsed(records: Any) -> _Tensors:
        if target.is_per_sample:
            return _parse_samples(records, target.fields)
        return _restore(stored, _parse_batch(records[0], target.fields))

    # Each place gives one element, so taking turns among them keeps the order.
    records = places.interleave(
        _plain(records_at), _OPEN_FILES, num_parallel_calls=_OPEN_FILES, deterministic=True
    )
    return records.map(_plain(parsed), num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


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
    """The innermost values in a row. Arrays are ragged as far as their last side that varies."""
    if field.dtype in TEXT_TYPES:
        return values
    numbers = tf.io.decode_raw(tf.strings.reduce_join(values), field.dtype)
    depth = 1 + max((axis for axis, side in enumerate(field.shape) if side is None), default=0)
    sides = tf.reshape(shapes, [-1, len(field.shape)])
    counts = tf.math.cumprod(sides, axis=1, exclusive=True)
    lengths = [tf.repeat(sides[:, axis], counts[:, axis]) for axis in range(depth)]
    rows = tf.reshape(numbers, [-1, *field.shape[depth:]])
    return tf.RaggedTensor.from_nested_row_lengths(rows, lengths)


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
    pictures = tf.data.Dataset.range(count).map(normalised)
    if not tensor.stacked:
        if tensor.layout == "chw":
            pictures = pictures.map(_plain(lambda one: tf.transpose(one, [2, 0, 1])))
        return pictures.ragged_batch(count).get_single_element()
    images = pictures.padded_batch(count).get_single_element()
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
