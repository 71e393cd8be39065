"""Getting our own error back out of a runner, which passes on only a traceback's text."""

import re
import signal

from .._errors import BeamPrepError, DataError, RunError, UsageError

_KINDS = {
    "UsageError": UsageError,
    "DataError": DataError,
    "BadSample": DataError,
    "SampleError": DataError,
    "RunError": RunError,
}
_SHOWN_FRAMES = 3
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


def worker_death(exit_code: int, crash_log: str) -> RunError:
    """`crash_log` is what Python's fault handler wrote, if it had the chance."""
    if exit_code == -signal.SIGKILL:
        return RunError(
            "a worker process was killed by SIGKILL, perhaps for lack of memory; run the same "
            "command again to resume, with fewer --workers or a smaller --batch-size if it recurs"
        )
    if frames := re.findall(r'File "(.*)", line (\d+)', crash_log)[:_SHOWN_FRAMES]:
        places = ", called from ".join(f"{path}:{line}" for path, line in frames)
        return RunError(
            f"a worker process crashed with {signal.Signals(-exit_code).name} at "
            f"{places}; correct that code, and run the same command again to resume"
        )
    if exit_code < 0:
        return RunError(
            f"a worker process was killed by {signal.Signals(-exit_code).name}; "
            "run the same command again to resume"
        )
    return RunError(
        f"a worker process exited with status {exit_code}; if an operation or a source of your "
        "own ends the process, make it raise an exception instead"
    )
