"""The `beam-prep` command."""

import logging
import os
import signal
import sys
from collections.abc import Sequence

from .._errors import BeamPrepError, UsageError
from .arguments import parse
from .terminal import escaping_output

INTERRUPTED = 130


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"beam-prep: warning: {record.getMessage()}", file=sys.stderr, flush=True)


_WARNINGS = _Warnings(logging.WARNING)


@escaping_output()
def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 the data or the run failed, 2 wrong usage."""
    if argv is None:
        # Also where a shell started us in the background, or a scheduler asks us to end.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
    command, arguments = parse(sys.argv[1:] if argv is None else argv)
    logging.getLogger("beam_prep").addHandler(_WARNINGS)
    try:
        from . import commands

        status: int = getattr(commands, command)(**arguments)
        sys.stdout.flush()
    except BeamPrepError as error:
        print(f"beam-prep: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print(
            "beam-prep: interrupted; the same command picks up where this one left off",
            file=sys.stderr,
        )
        return INTERRUPTED
    except BrokenPipeError:  # As with `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        logging.getLogger("beam_prep").removeHandler(_WARNINGS)
    return status
