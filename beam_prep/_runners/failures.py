"""Getting our own error back out of a runner, which passes on only a traceback's text."""

import re

from .._errors import BeamPrepError, DataError, RunError, UsageError

_KINDS = {
    "UsageError": UsageError,
    "DataError": DataError,
    "BadSample": DataError,
    "SampleError": DataError,
    "RunError": RunError,
}
_OURS = re.compile(
    rf"beam_prep\._errors\.({'|'.join(_KINDS)}): (.*?)"
    r"(?= \[while running|\n\n(?:During handling|The above)|\s*\n\tat |\s*\Z)",
    re.DOTALL,
)


def explain(text: str) -> BeamPrepError:
    if found := _OURS.findall(text):
        kind, message = found[-1]
        return _KINDS[kind](message)
    if "java.lang.OutOfMemoryError" in text:
        return RunError("Java ran out of memory; raise spark.executor.memory, or the driver's -Xmx")
    if "MemoryError" in text:
        return RunError("a worker ran out of memory; lower --workers or --batch-size")
    # The first traceback holds the place of the fault; later ones are Beam raising it again.
    first = re.split(r"\n\n(?:During handling|The above)", text)[0]
    places = re.findall(r'File "(.*)", line (\d+)', first)
    facts = [line for line in first.splitlines() if re.match(r"[\w.]+(Error|Exception)\b", line)]
    fact = (facts or text.strip().splitlines() or ["no message"])[-1]
    return RunError(
        f"the job failed with {fact}" + (" (at {}:{})".format(*places[-1]) if places else "")
    )
