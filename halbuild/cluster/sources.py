"""Guessing which files a task will read, since a worker has only those that it is sent.

The guess ignores `#if`, and so errs on the side of too many. It need not be right: a worker reports
what it read and what it missed, and the client holds that against its own files.
"""

import codecs
import os
import posixpath
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import cast

from halbuild.frontends import find_frontend
from halbuild.model.action import Digest, Step
from halbuild.model.source import Source
from halbuild.model.views import View, digest_in
from halbuild.plan.steps import Configure, Materialize, Translate

_INCLUDE = re.compile(
    rb"(?:^[ \t]*#[ \t]*(?:include|include_next|embed)\b|__has_(?:include|include_next|embed)\s*\()"
    rb'\s*(?:["<]([^">\n\0]+)[">])?',
    re.MULTILINE,
)


class Sources:
    """The files under one spec's folder. Each is read and scanned once."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._read = cache(self._contents)
        self._digest = cache(self._digest_of)
        self._names = cache(self._included_names)
        self._closure = cache(self._reachable)

    def for_step(self, step: Step) -> dict[str, bytes] | None:
        """None if the step should stay here: a macro names an include, or a path is absolute."""
        files: dict[str, bytes] = {}
        for source in _sources_of(step):
            scan = find_frontend(source.language).preprocesses
            found = self._closure(source.path, source.include_dirs, scan)
            if found is None or any("__has_" in value for _, value in source.defines):
                return None
            files |= found
        return files

    def agree_with(self, reads: Mapping[str, Digest | None]) -> bool:
        return all(self._digest(path) == digest for path, digest in reads.items())

    def _reachable(
        self, first: str, folders: tuple[str, ...], scan: bool
    ) -> dict[str, bytes] | None:
        files: dict[str, bytes] = {}
        pending, scanned = [first], set()
        while pending:
            path = pending.pop()
            if path in files or (data := self._read(path)) is None:
                continue
            files[path] = data
            names = self._names(path) if scan else []
            if names is None or not is_portable(self._root, path):
                return None
            # Headers that include each other through `..` have ever longer paths.
            if (real := os.path.realpath(os.path.join(self._root, path))) not in scanned:
                scanned.add(real)
                places = [posixpath.dirname(path), *folders]
                pending += (str(PurePosixPath(place, name)) for name in names for place in places)
        return files

    def _included_names(self, path: str) -> list[str] | None:
        names = _INCLUDE.findall((self._read(path) or b"").removeprefix(codecs.BOM_UTF8))
        return list(map(os.fsdecode, names)) if all(names) else None

    def _digest_of(self, name: str) -> Digest | None:
        path, _, view = name.partition("\0")
        data = self._read(path)
        return None if data is None else digest_in(cast(View, view), data)

    def _contents(self, path: str) -> bytes | None:
        try:
            return Path(self._root, path).read_bytes()
        except OSError:
            return None


def travels(step: Step) -> bool:
    """Links and packages are quick, and read every variant. A generator is the user's program, and
    what a template includes is not known until it is rendered."""
    generated = any(source.generator or source.is_template for source in _sources_of(step))
    return isinstance(step, Materialize | Configure | Translate) and not generated


def _sources_of(step: Step) -> list[Source]:
    if not isinstance(step, Materialize):
        return []
    return [step.source, step.portable.source] if step.portable else [step.source]


def is_portable(root: str, path: str) -> bool:
    """Whether a path stays inside a folder that stands in for the client's `/`."""
    mirrored = os.path.normpath(os.path.join(root.lstrip("/"), path))
    return not os.path.isabs(mirrored) and mirrored.partition("/")[0] != ".."
