"""Compiling a source that a generator or a template made, and that is only in the store."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from halbuild.errors import Diagnostic
from halbuild.model.action import Workspace
from halbuild.model.source import Source, stored_path


class StoredSourceJob:
    """A job for which one more file exists: `source`, which holds what was `made`."""

    def __init__(self, job: Workspace, template: Source, made: bytes, suffix: str) -> None:
        self.target, self.root, self.dumping = job.target, job.root, job.dumping
        self.source = replace(template, path=stored_path(template.path, job.store(made), suffix))
        self._job, self._made = job, made
        if b"\0" not in made:
            job.dump(f"generated{suffix}", lambda: made.decode(errors="replace"))

    def call(self, function: Callable[..., Any], *others: object) -> Any:
        """Call a front end's reader or its dumper."""
        return function(self, self.source, *others)

    def read(self, path: str, view: Literal["", "code"] = "") -> bytes | None:
        return self._made if path == self.source.path else self._job.read(path, view)

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        self._job.dump(extension, render)

    def warn(self, warning: Diagnostic) -> None:
        self._job.warn(warning)

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        return self._job.memoize(key, compute)
