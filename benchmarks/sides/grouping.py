"""Link stored fingerprints, in a loop or on Beam: `grouping loop|beam FILE.npy OUTPUT`."""

import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np

from beam_prep._duplicates.groups import COPIES, group
from beam_prep._duplicates.links import Prints, find_links, links_from
from beam_prep._duplicates.names import NAME, name_of
from beam_prep._output.folder import clear_staging
from beam_prep._runners.engines import start_engine

_PART = 256


def _part(start: int, file: str) -> Prints:
    """Every image has a numbered name, so each is also looked at as a frame."""
    every = np.load(file, mmap_mode="r")
    fingerprints = np.array(every[start : start + _PART])
    names = [name_of(f"{number}.jpg") for number in fingerprints["number"].tolist()]
    return Prints(fingerprints, np.array(names, NAME), len(every))


def _save(links: bytes, output: str) -> None:
    Path(output, hashlib.sha256(links).hexdigest()).write_bytes(links)


def graph(pipeline, job):
    import apache_beam as beam

    from beam_prep._beam.executor import Box, OnBeam
    from beam_prep._dataset.linking import link

    fingerprints = (
        pipeline
        | beam.Create(range(0, len(np.load(job.input, mmap_mode="r")), _PART))
        | beam.Map(lambda start: Box(_part(start, job.input))).with_output_types(Box)
    )
    links = link(OnBeam(job, pipeline), job, fingerprints)
    _ = links | beam.Map(lambda box: _save(box.open(), job.output))


def main(how: str, file: str, output: str) -> None:
    shutil.rmtree(output, ignore_errors=True)
    Path(output).mkdir()
    if how == "loop":
        _save(find_links(np.load(file)).tobytes(), output)
    else:
        with start_engine([], None) as engine:
            from beam_prep import Job

            job = Job("tf-classification", input=file, output=output)
            engine.run("benchmarks.sides.grouping:graph", job, lambda: None)
        clear_staging(output)
    groups = group(links_from(path.read_bytes() for path in Path(output).iterdir()), COPIES)
    print(sum(1 for _ in groups.members()), "groups")


if __name__ == "__main__":
    main(*sys.argv[1:])
