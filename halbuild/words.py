"""Notes, the parts of a task's id, and figures as people read them."""

import sys
from collections.abc import Sequence


def note(text: str) -> None:
    print(f"halbuild: {text}", file=sys.stderr, flush=True)


def stage_of(task: str) -> str:
    return task.partition(":")[0]


def subject_of(task: str) -> str:
    """`<module>/<executable>/<target>`, or as much of it as the task has."""
    return task.partition(":")[2]


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 4) -> str:
    others = len(names) - most
    return ", ".join(names[:most]) + (f" and {others:,} more" if others > 0 else "")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
