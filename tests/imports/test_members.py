"""Members of zips, tars and Parquet files, against the libraries that wrote them."""

import gzip
import io
import random
import struct
import subprocess
import sys
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_prep import DataError, _storage
from beam_prep._errors import BadSample
from beam_prep._storage.archives import copies, parquet, tars, zips
from tests.imports.containers import tar_bytes, zipped

_random = random.Random(0)
CONTENTS = {
    "empty": b"",
    "a b/noise.jpg": _random.randbytes(70_000),
    "a b/text é.txt": b"cat dog\n" * 9000,
}


def listed(path):
    return zips.members(_storage.stat(str(path)))


def contents_of(files, container):
    return {f.path.removeprefix(f"{container}/"): _storage.read_later(f)() for f in files}


def unpacked(scratch):
    return [p for p in scratch.glob("beam_prep-unpacked-*/*") if p.stat().st_size]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip_members_whole_in_pieces_and_from_the_start(tmp_path, scratch, method):
    path = zipped(tmp_path / "a.zip", CONTENTS, method)
    files = listed(path)
    assert contents_of(files, path) == CONTENTS
    for file, data in zip(files, CONTENTS.values(), strict=True):
        assert b"".join(_storage.read_pieces(file, 33)) == data
        assert _storage.read_start(file, 100) == data[:100]
    assert not unpacked(scratch)


def test_a_streamed_zip64_with_a_program_in_front(tmp_path):
    class Pipe(io.BytesIO):
        def tell(self):
            raise OSError

    stream = Pipe()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in CONTENTS.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(data)
    (path := tmp_path / "a.zip").write_bytes(b"#!/bin/sh\n" + stream.getvalue())
    assert contents_of(listed(path), path) == CONTENTS


def test_the_zip_that_a_path_leads_through(tmp_path):
    (folder := tmp_path / "folder.zip").mkdir()
    path = zipped(folder / "a.ZIP", CONTENTS)
    assert zips.holding(f"{path}/a b").path == zips.holding(str(path)).path == str(path)
    assert zips.holding(str(folder)) is None


@pytest.mark.parametrize("name", ["../a", "b/../../a", "/etc/a", "C:\\a", "..\\a"])
def test_a_name_that_leads_outside_is_refused(tmp_path, name):
    with pytest.raises(DataError, match="leads outside"):
        listed(zipped(tmp_path / "a.zip", {name: b""}))


def test_windows_separators_and_leading_dots(tmp_path):
    path = zipped(tmp_path / "a.zip", {"a\\b.txt": b"1", "./c..d": b"2", "e\\": b"", "/": b""})
    assert contents_of(listed(path), path) == {"a/b.txt": b"1", "c..d": b"2"}


def without_flag(path, name, extra=b""):
    entry = zipfile.ZipInfo("x" * len(name))
    entry.extra = extra
    zipped(path, {entry: b""})
    path.write_bytes(path.read_bytes().replace(entry.filename.encode(), name))
    return listed(path)[0].path.removeprefix(f"{path}/")


def test_names_without_the_utf8_flag(tmp_path):
    path, gbk = tmp_path / "a.zip", "猫.jpg".encode("gbk")
    assert without_flag(path, "猫.jpg".encode()) == "猫.jpg"
    field = struct.pack("<BI", 1, zlib.crc32(gbk)) + "猫.jpg".encode()
    assert without_flag(path, gbk, struct.pack("<HH", 0x7075, len(field)) + field) == "猫.jpg"
    assert not _storage.paths.is_utf8(without_flag(path, "狗.jpg".encode("gbk")))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_flipped_bit_fails_the_checksum(tmp_path, method):
    path = zipped(tmp_path / "a.zip", {"a": CONTENTS["a b/noise.jpg"]}, method)
    data = bytearray(path.read_bytes())
    data[1000] ^= 1
    path.write_bytes(data)
    with pytest.raises(BadSample, match="checksum"):
        contents_of(listed(path), path)


def with_directory_field(path, offset, form, value):
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, data.rindex(b"PK\x01\x02") + offset, value)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("offset", "form", "value", "words"),
    [
        (8, "<H", 1, "encrypted"),
        (10, "<H", 9, "deflate64"),
        (24, "<I", 100 << 20, "200 times its compressed size"),
        (24, "<I", 2 << 30, "200 times its size"),
        (38, "<I", 0o120777 << 16, "is a link"),
        (42, "<I", 0, "overlaps"),
        (46, "c", b"a", "twice"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(tmp_path, offset, form, value, words):
    path = zipped(tmp_path / "a.zip", {"a": b"1", "b": b"2"})
    with pytest.raises(DataError, match=words):
        listed(with_directory_field(path, offset, form, value))


def test_a_member_is_never_inflated_past_its_stated_size(tmp_path):
    path = with_directory_field(zipped(tmp_path / "a.zip", {"a": bytes(100_000)}), 24, "<I", 10)
    with pytest.raises(BadSample, match="more than the 10 bytes"):
        contents_of(listed(path), path)


def test_too_many_members_and_a_cut_off_zip(tmp_path, monkeypatch):
    path = zipped(tmp_path / "a.zip", CONTENTS)
    monkeypatch.setattr(zips, "MEMBERS", 2)
    with pytest.raises(DataError, match="limit of 2 members"):
        listed(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(DataError, match="not a whole zip"):
        listed(path)


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("is_gzip", [False, True])
def test_tar_members(tmp_path, scratch, is_gzip, is_zipped):
    data = tar_bytes(CONTENTS)
    if is_gzip:  # In two streams, as parallel compressors write it.
        data = gzip.compress(data[:999]) + gzip.compress(data[999:])
    (tmp_path / "a.tar").write_bytes(data)
    tar = _storage.stat(str(tmp_path / "a.tar"))
    if is_zipped:
        [tar] = listed(zipped(tmp_path / "a.zip", {"a.tar": data}))
    assert contents_of(tars.members(tar), tar.path) == CONTENTS
    assert len(unpacked(scratch)) == (is_gzip or is_zipped)


@pytest.mark.parametrize("length", [0, 100, 512, 5000])
def test_a_cut_off_tar_is_refused(tmp_path, length):
    (path := tmp_path / "a.tar").write_bytes(tar_bytes(CONTENTS)[:length])
    with pytest.raises(DataError, match="not a whole tar"):
        list(tars.members(_storage.stat(str(path))))


def test_copies_stay_until_their_last_user_leaves(tmp_path, scratch):
    (path := tmp_path / "a.tgz").write_bytes(gzip.compress(tar_bytes(CONTENTS)))
    list(tars.members(_storage.stat(str(path))))
    another = f"import tempfile, beam_prep._storage; tempfile.tempdir = {str(scratch)!r}"
    subprocess.run([sys.executable, "-c", another], check=True)
    assert unpacked(scratch)
    copies.remove_unless_in_use()
    assert not unpacked(scratch)


@pytest.mark.parametrize("has_dictionary", [False, True])
@pytest.mark.parametrize("compression", ["none", "snappy"])
def test_parquet_cells(tmp_path, scratch, compression, has_dictionary):
    rng = random.Random(1)
    choices = [None, b"", *(rng.randbytes(rng.randrange(1, 900)) for _ in range(60))]
    values = rng.choices(choices, k=200)
    rows = [{"bytes": value, "path": "a"} for value in values] + [None]
    pq.write_table(
        pa.table({"n": range(201), "image": rows}),
        path := tmp_path / "a.parquet",
        compression=compression,
        use_dictionary=has_dictionary,
        row_group_size=150,
        data_page_size=2000,
        write_batch_size=8,
    )
    file = _storage.stat(str(path))
    cells = [cell for group in (0, 1) for cell in parquet.cells(file, group, "image.bytes")]
    assert [cell and _storage.read_later(cell)() for cell in cells] == [*values, None]
    assert len(unpacked(scratch)) == (2 if compression == "snappy" else 0)
