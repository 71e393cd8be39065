"""List an input in this process, and print processor seconds and a digest: `RECIPE INPUT SPLIT`.

It runs as a file, on whichever release of beam_prep is on the path.
"""

import hashlib
import sys
import time

from beam_prep import Job

try:
    from beam_prep._planning.serial import list_references
except ImportError:  # Release 1.0.
    from beam_prep._stages.serial import list_references

recipe, input, split = sys.argv[1:]
job = Job(recipe, input=input, split=split)
started = time.process_time()
references = list(list_references(job))
seconds = time.process_time() - started
digest = hashlib.sha256(repr(references[0].dataset.classes).encode())
for one in references:
    if not one.skip:
        objects = [(box.box, box.label) for box in one.objects]
        labels = one.label, one.text, one.mask and one.mask.path, objects
        digest.update(repr((one.index, one.key, one.image.path, labels)).encode())
print(seconds, digest.hexdigest())
