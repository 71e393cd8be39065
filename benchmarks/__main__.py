"""Build inputs from real data, run each side as a whole process, and print the tables."""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.support import SHARED

from . import (
    audit,
    bucket,
    comparisons,
    converting,
    editing,
    large_photos,
    learning,
    listing,
    loading,
    rates,
    scale,
)
from .inputs import Inputs

TABLES = {
    **comparisons.ROWS,
    "large-photos": large_photos.table,
    "rates": rates.table,
    **scale.TABLES,
    "bucket": bucket.table,
    **listing.TABLES,
    **loading.TABLES,
    "learning": learning.table,
    **converting.TABLES,
    **audit.TABLES,
    **editing.TABLES,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run.sh benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(TABLES)}")
    parser.add_argument("--data", type=Path, default=SHARED / "data", help="the real datasets")
    parser.add_argument("--scratch", default="/dev/shm", help="a memory file system, 20 GB free")
    parser.add_argument("--runs", type=int, default=3, help="of each side, in turns")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every input's size")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TABLES):
        parser.error(f"no benchmark is called {min(unknown)}; choose from {' '.join(TABLES)}")
    for name in arguments.names or TABLES:
        folder = Path(tempfile.mkdtemp(prefix="beam_prep-", dir=arguments.scratch))
        try:
            inputs = Inputs(arguments.data.resolve(), folder, arguments.scale)
            print(f"\n{name}", *TABLES[name](inputs, arguments.runs), sep="\n", flush=True)
        finally:
            shutil.rmtree(folder)


main()
