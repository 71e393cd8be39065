import tempfile
import zlib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from beam_prep._storage.staged import crc32c, staged

runs = st.builds(
    lambda byte, length: bytes([byte]) * length,
    st.sampled_from([0, 0, 7]),
    st.sampled_from([0, 1, 32767, 32768, 32769, 100_000, 300_000]),
)


@given(st.lists(st.lists(runs, max_size=4).map(b"".join), max_size=4))
def test_runs_of_zeros_read_back_wherever_they_lie(parts):
    with tempfile.TemporaryDirectory() as folder:
        file = staged(f"{folder}/file", f"{folder}/staging", parts)
        file.commit()
        stored = Path(file.path).read_bytes()
    assert (len(stored), zlib.crc32(stored)) == (file.size, zlib.crc32(b"".join(parts)))
    assert crc32c(stored) == file.crc32c


def test_zeros_take_no_space(tmp_path):
    staged(f"{tmp_path}/file", f"{tmp_path}/staging", [b"a", bytes(64 << 20), b"z"]).commit()
    assert (tmp_path / "file").stat().st_blocks * 512 < 8 << 20
