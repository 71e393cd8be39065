import os
from argparse import Namespace

import pytest

from tests.support.running import cli, digests, findings_of


@pytest.fixture
def workplace(data, tmp_path):
    """The real frames as the val split of ./cityscapes, where the original looks by default."""
    for kind in ("leftImg8bit", "gtFine"):
        (tmp_path / "cityscapes" / kind).mkdir(parents=True)
        (tmp_path / "cityscapes" / kind / "val").symlink_to(data / "cityscapes" / kind / "train")
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "batch_size", "aipp"),
    [
        ([], 1, False),
        (["--batch_size", "4", "--aipp_mode", "False"], 4, False),
        (
            [
                "--src_path",
                "cityscapes",
                "--bin_file_path",
                "cityscapes_bin",
                "--batch_size=2",
                "--aipp_mode",
                "True",
            ],
            2,
            True,
        ),
    ],
)
def test_the_bins_are_the_originals(originals, workplace, flags, batch_size, aipp):
    script = originals.ocrnet_bins()
    script.os = Namespace(**{**vars(os), "listdir": lambda path: sorted(os.listdir(path))})
    theirs = workplace / "theirs"
    source = str(workplace / "cityscapes")
    script.main(
        Namespace(src_path=source, bin_file_path=str(theirs), batch_size=batch_size, aipp_mode=aipp)
    )

    cli("run", "ocrnet", *flags, cwd=workplace)

    ours = digests(workplace / "cityscapes_bin")
    assert len(digests(theirs)) == 2 * (6 // batch_size)
    assert {name: ours[name] for name in ours if name.startswith(("imgs", "labels"))} == digests(
        theirs
    )
    dropped = [finding["key"] for finding in findings_of(workplace / "cityscapes_bin")]
    assert dropped == [f"val/aachen_00000{n}_000019" for n in range(6 - 6 % batch_size, 6)]
