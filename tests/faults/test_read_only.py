"""A dataset on a disk that cannot be written, where LMDB could not make its lock file."""

import subprocess

from tests.support import datasets
from tests.support.running import COMMAND, digests, write


def test_an_lmdb_on_a_read_only_mount(tmp_path, with_own_mounts):
    words = datasets.text_lmdb(tmp_path / "words")
    (words / "lock.mdb").unlink(missing_ok=True)
    write("ctc-test", words, tmp_path / "expected", batch_size=4)

    script = 'mount --bind -o ro words words && ! touch words/proof && exec "$@"'
    run = *COMMAND, "run", "ctc-test", "--input=words", "--output=out", "--batch-size=4"
    subprocess.run([*with_own_mounts(script), *run], cwd=tmp_path, check=True)
    assert digests(tmp_path / "out") == digests(tmp_path / "expected")
