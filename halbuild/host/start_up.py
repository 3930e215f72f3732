"""The time that this process has spent on what it does only once, which is no one task's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_spent = 0.0


def seconds_starting_up() -> float:
    return _spent


@contextmanager
def starting_up() -> Iterator[None]:
    """Count a block or a function, such as one that loads a compiler. These may be nested."""
    global _spent
    before, began = _spent, time.perf_counter()
    try:
        yield
    finally:
        _spent = before + time.perf_counter() - began
