"""The `halbuild` command."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # A shell reports those signals with these statuses.


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        status = _run(words)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("halbuild: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as in `halbuild inspect | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except OSError as error:
        print(f"halbuild: error: {error}", file=sys.stderr)
        return 1
    except Exception as error:
        from halbuild.errors import HalbuildError

        if not isinstance(error, HalbuildError):
            raise
        print(error, file=sys.stderr)
        return error.exit_status


def _run(words: list[str]) -> int:
    gc.set_threshold(1_000_000)  # Modules and plans are many small objects, and almost no garbage.
    atexit.register(gc.freeze)  # Otherwise Python would look for garbage as it exits.

    from halbuild.cli.parser import parse

    arguments = parse(words)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status: int = arguments.run(arguments)
    return status
