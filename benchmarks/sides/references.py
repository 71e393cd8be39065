"""List on the local runner, and stop: `references FOLDER RECIPE INPUT LIMIT [BEAM_FLAGS]`.

It leaves sums over the references in FOLDER.
"""

import os
import sys
import uuid
import zlib
from pathlib import Path

from beam_prep._runners.engines import start_engine


def graph(pipeline, job):
    import apache_beam as beam

    from beam_prep import ReadListing

    class Sum(beam.DoFn):
        def start_bundle(self):
            self.total = 0

        def process(self, one):
            boxes = hash(tuple((box.box, box.label) for box in one.objects)) if one.objects else 0
            facts = f"{one.index} {one.key} {one.image.size} {one.label} {boxes}"
            self.total += zlib.crc32(facts.encode())

        def finish_bundle(self):
            Path(os.environ["SUMS"], uuid.uuid4().hex).write_text(str(self.total))

    _ = pipeline | ReadListing(job) | beam.ParDo(Sum())


if __name__ == "__main__":
    os.environ["SUMS"], recipe, input, limit, *flags = sys.argv[1:]
    with start_engine(flags, None) as engine:
        from beam_prep import Job

        job = Job(recipe, input=input, limit=int(limit) or None)
        engine.run("benchmarks.sides.references:graph", job, lambda: None)
