"""A running task's view of the build."""

from collections.abc import Callable
from typing import Literal, Protocol

from halbuild.errors import Diagnostic


class Job(Protocol):
    """Front ends and backends touch the outside world only through this, so nothing goes stale."""

    target: str
    """The target's name, for errors only: a result serves every target with equal options."""
    root: str
    """The spec's folder, for a tool that opens files itself. They must be `read` as well."""
    dumping: bool
    """Whether this is a dump task, which runs a stage again for its intermediates."""

    def read(self, path: str, view: Literal["", "code"] = "") -> bytes | None:
        """A file by its path from the spec's folder, or None if there is none.

        Either answer becomes an input of the task. With the view "code", the task promises to
        use the text only without its comments, and so an edit to a comment leaves it fresh.
        """

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        """Write one of this stage's intermediates, if the job is `dumping`."""

    def warn(self, warning: Diagnostic) -> None: ...

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        """Call `compute`, or reuse what it gave any task with the same tools for an equal key."""
