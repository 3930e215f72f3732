"""The user's files that a variant was compiled from, to show beside its listings."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from halbuild.insight.origins import FileLine, Origin, Unplaced
from halbuild.insight.survey import Survey
from halbuild.model.action import Digest, digest_of
from halbuild.model.library import Library, VariantSpec
from halbuild.model.source import stored_source
from halbuild.model.stage import TaskId
from halbuild.model.views import as_plain
from halbuild.plan.names import task_id

_COMMENTS = {"spvasm": ";", "ll": ";", "ir": ";", "s": "#"}


class SourceFile(NamedTuple):
    name: str
    text: str


class VariantSources:
    """A listing can name any path, so only files that the build read are given out, and only while
    they hold what it read."""

    def __init__(self, survey: Survey, library: Library, variant: VariantSpec) -> None:
        task = task_id("materialize", library, variant.executable, variant.target)
        record = survey.executor.records.get(str(TaskId.parse(task).dump))
        reads = record.reads.items() if record else ()
        self._reads = {posixpath.normpath(name): digest for name, digest in reads if digest}
        self._root, self._main = library.root, variant.source.path
        self._generated = None
        for kind, (path, digest) in survey.dumps(task).items():
            if kind.startswith("generated."):
                self._generated = _read(f"{self._main} (generated)", path, digest)

    def find(self, path: str) -> SourceFile | None:
        """`path` is that of a `FileLine`."""
        stored = stored_source(path)
        if self._generated and (not path or (stored and stored.template == self._main)):
            return self._generated
        name = posixpath.normpath(path or self._main)
        digest = self._reads.get(name)
        return _read(name, os.path.join(self._root, name), digest) if digest else None


def source_file(name: str, data: bytes) -> SourceFile | None:
    """None for a binary file. Compilers take a lone CR for the end of a line."""
    text = as_plain(data).replace(b"\r", b"\n").decode(errors="replace")
    return None if b"\0" in data else SourceFile(name, text)


def interleaved(
    text: str, origins: Sequence[Origin], kind: str, sources: VariantSources
) -> Iterator[str]:
    """A listing's lines, with each source line as a comment above the code that came from it."""
    mark = _COMMENTS.get(kind, "//")
    files = {path: sources.find(path) for path in {o.path for o in origins if isinstance(o, tuple)}}
    lines = {path: file.text.split("\n") for path, file in files.items() if file}
    last: Origin = Unplaced.CODE
    for line, origin in zip(text.split("\n"), origins, strict=True):
        if origin not in (last, Unplaced.DEBUG, Unplaced.OTHER):
            last = origin
            if isinstance(origin, FileLine):
                file = files[origin.path]
                quoted = "".join(lines.get(origin.path, [])[origin.line - 1 : origin.line]).strip()
                yield f"{mark} {file.name if file else origin.path}:{origin.line}: {quoted}".strip()
            else:
                yield f"{mark} no source line"
        yield line


@lru_cache(maxsize=256)  # Thousands of variants share a few headers.
def _read(name: str, path: str, digest: Digest) -> SourceFile | None:
    try:
        data = Path(path).read_bytes()
    except OSError:
        return None
    return source_file(name, data) if digest_of(data) == digest else None
