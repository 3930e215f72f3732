"""What became of each test. A run with nothing to do reports it too, so this imports little."""

from typing import Literal, NamedTuple


class TestResult(NamedTuple):
    task: str
    status: Literal["passed", "failed", "skipped", "not run"]
    """A test is skipped if it cannot run here, and not run if a task that it needs has failed."""
    reason: str = ""
    """Why it was skipped. It names no export, so that many tests share it."""
    seconds: float = 0.0
    """How long it took when it last ran, which may have been in an earlier build."""
    printed: str = ""
    """The last lines that a test which passed has printed. A failure's are in its diagnostic."""
