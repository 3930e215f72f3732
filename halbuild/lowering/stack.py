"""Room to recurse. A chain of `else if` nests as deeply as it is long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES = 20_000  # SPIR-V allows control flow to nest 1,023 deep


@contextmanager
def deep_stack() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
