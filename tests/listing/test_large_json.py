"""JSON in pieces, against the standard library's reading of the whole; and the shelf."""

import json
import random
from collections import defaultdict

import pytest
from msgspec import Raw, Struct

from beam_prep._codecs.json_pieces import split
from beam_prep._sources.coco.grouping import Shelf

TEXTS = ["", "a", '"', "\\", '\\"', "},{", '"},{"', "]}", "[", "猫", "\\\\"]


def value(draw, depth):
    kind = draw.randrange(4 if depth else 2)
    if kind < 2:
        return draw.choice(TEXTS) if kind else draw.random()
    return (
        [value(draw, depth - 1) for _ in range(draw.randrange(3))]
        if kind == 2
        else record(draw, depth - 1)
    )


def record(draw, depth=2):
    return {draw.choice(TEXTS): value(draw, depth) for _ in range(draw.randrange(4))}


def document(draw):
    lists = {name: [record(draw) for _ in range(draw.randrange(30))] for name in ("images", 'a"\\')}
    parts = [*lists.items(), ("info", record(draw)), ("year", 2017), ("names", TEXTS)]
    return dict(draw.sample(parts, len(parts)))


def pieces_of(text, size):
    return list(split(text[start : start + size] for start in range(0, len(text), size)))


def joined(pieces):
    whole = {}
    for piece in pieces:
        for name, text in piece.items():
            part = json.loads(bytes(text))
            whole[name] = whole[name] + part if name in whole else part
    return whole


def test_the_pieces_add_up_to_the_whole():
    for seed in range(60):
        draw = random.Random(seed)
        whole = document(draw)
        text = json.dumps(whole, indent=draw.choice([None, 1]), ensure_ascii=seed % 2)
        text = text.replace("\n", "\r\n").encode(draw.choice(["utf-8", "utf-8-sig"]))
        assert joined(pieces_of(text, draw.choice([7, 100, 500]))) == whole, seed


def test_pieces_stay_small():
    text = json.dumps({"annotations": [{"id": n, "box": [n] * 4} for n in range(1000)]}).encode()
    assert max(len(piece["annotations"]) for piece in pieces_of(text, 1000)) < 1200


def test_damaged_text_never_passes_for_sound():
    refused = 0
    for seed in range(200):
        draw = random.Random(seed)
        text = bytearray(json.dumps(document(draw)).encode())
        text[draw.randrange(len(text))] = draw.choice(b'{}[],"\\ ')
        try:
            whole = json.loads(text)
        except ValueError:
            refused += 1
            with pytest.raises(ValueError):
                joined(pieces_of(text, 300))
        else:
            assert joined(pieces_of(text, 300)) == whole, seed
    assert refused > 100


class Record(Struct):
    id: int | str
    box: list[float] | None
    outline: Raw


@pytest.mark.parametrize("memory", [0, 1000, 10**6])
def test_a_shelf_gives_each_keys_records_back_in_order(memory, monkeypatch):
    monkeypatch.setattr("beam_prep._sources.coco.grouping._BYTES_IN_MEMORY", memory)
    draw, shelf, expected = random.Random(0), Shelf(Record), defaultdict(list)
    for number in range(300):
        key, fields = str(draw.randrange(20)), (number * 10**30, [draw.random(), float("inf")])
        shelf.add(key, Record(*fields, Raw(b"[%d]" % number)))
        expected[key].append(Record(*fields, b"[%d]" % number))
    assert shelf.pop("3") == expected.pop("3")
    assert shelf.pop("3") == shelf.pop("absent") == ()
    assert list(shelf.items()) == list(expected.items())
