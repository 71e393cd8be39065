import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_prep._output.formats import example
from beam_prep._output.formats.base import Damaged
from beam_prep._output.formats.framing import read_records, write_record

payloads = st.lists(st.binary(max_size=200), min_size=1, max_size=5)


def framed(*records):
    written = []
    for parts in records:
        write_record(lambda piece: written.append(bytes(piece)), parts)
    return b"".join(written)


def test_the_published_record_for_foo():
    assert framed([b"foo"]).hex(" ") == "03 00 00 00 00 00 00 00 b0 99 49 0e 66 6f 6f 61 8a be fe"


def test_large_arrays_among_small_parts_keep_their_order():
    array = np.arange(300_000, dtype="<i4")
    [payload] = read_records(framed([b"a", array, b"b", array[:3], b"", array.tobytes()]))
    assert payload == b"a" + array.tobytes() + b"b" + array[:3].tobytes() + array.tobytes()


@given(payloads)
def test_records_come_back(records):
    assert list(read_records(framed(*([one] for one in records)))) == records


@given(payloads, st.data())
def test_any_flipped_bit_is_noticed(records, data):
    stored = bytearray(framed(*([one] for one in records)))
    stored[data.draw(st.integers(0, len(stored) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(Damaged):
        list(read_records(bytes(stored)))


@given(st.binary(max_size=200), st.data())
def test_a_cut_record_is_noticed(payload, data):
    stored = framed([payload])
    with pytest.raises(Damaged):
        list(read_records(stored[: data.draw(st.integers(1, len(stored) - 1))]))


@given(
    st.lists(st.binary(max_size=300)),
    st.lists(st.integers(-(2**63), 2**63 - 1)),
    st.lists(st.floats(width=32, allow_nan=False)),
    st.text(min_size=4),
)
def test_features_come_back(texts, numbers, floats, name):
    features = {
        name: example.bytes_feature(texts),
        "i": example.int_feature(numbers),
        "f": example.float_feature(floats),
    }
    parsed = example.decode_example(memoryview(b"".join(example.encode_example(features))))
    assert (parsed[name], parsed["i"].tolist(), parsed["f"].tolist()) == (texts, numbers, floats)


@given(st.data())
def test_a_mangled_message_is_parsed_or_refused_but_never_crashes(data):
    features = {"a": example.int_feature([1, -1]), "b": example.float_feature([1.5])}
    message = bytearray(b"".join(example.encode_example(features)))
    message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert isinstance(example.decode_example(memoryview(message)), dict)
    except Damaged as fault:
        assert "tf.train.Example" in str(fault)
