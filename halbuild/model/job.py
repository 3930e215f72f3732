"""A running task's view of the build."""

from collections.abc import Callable
from typing import Protocol

from halbuild.errors import Diagnostic


class Job(Protocol):
    """Front ends and backends touch the outside world only through this, so nothing goes stale."""

    target: str
    """The target's name, for errors only: a result serves every target with equal options."""
    root: str
    """The spec's folder, for a tool that opens files itself. They must be `read` as well."""
    dumping: bool
    """Whether the user asked for intermediates."""

    def read(self, path: str) -> bytes | None:
        """A file by its path from the spec's folder, or None if there is none.

        Either answer becomes an input of the task.
        """

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        """Write this stage's intermediate, if the user asked for intermediates."""

    def warn(self, warning: Diagnostic) -> None: ...

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        """`compute()`, unless any task with the same tools has done so for an equal key."""
