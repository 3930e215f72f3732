"""Which files a source includes, found without running its preprocessor.

Every `#include` counts, whatever `#if` it stands under.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from halbuild.errors import Location
from halbuild.frontends.files import include_places

_COMMENT = re.compile(r'("[^"\n]*"|#\s*include\s*<[^>\n]*>)|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n\0]+)"|<([^>\n\0]+)>)', re.MULTILINE)


class Inclusion(NamedTuple):
    """An `#include`, and the file that glslangValidator or DXC finds for it."""

    where: Location
    name: str
    quoted: bool
    folder: str
    path: str

    def found_by_halbuild(self, include_dirs: tuple[str, ...]) -> str | None:
        includer = self.where.path if self.quoted else None
        return next(filter(os.path.isfile, include_places(include_dirs, self.name, includer)), None)

    def is_same_with(self, include_dirs: tuple[str, ...]) -> bool:
        found = self.found_by_halbuild(include_dirs)
        return found is not None and os.path.samefile(found, self.path)


class Headers:
    """A build compiles each source many times, so each is searched once."""

    def __init__(self) -> None:
        self.code = cache(_code)
        self.inclusions = cache(self._inclusions)

    def files(self, source: str, include_dirs: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(each.path for each in self.inclusions(source, include_dirs)))

    def all_code(self, source: str, include_dirs: tuple[str, ...]) -> str:
        return "\n".join(map(self.code, [source, *self.files(source, include_dirs)]))

    def _inclusions(self, source: str, include_dirs: tuple[str, ...]) -> list[Inclusion]:
        return list(self._walk(source, (), include_dirs, set()))

    def _walk(
        self, path: str, outer: Sequence[str], include_dirs: Sequence[str], seen: set[object]
    ) -> Iterator[Inclusion]:
        """Unlike glslc, glslang and DXC look beside every enclosing file, innermost first."""
        beside = tuple(dict.fromkeys([_tidy(os.path.dirname(path)), *outer]))
        if (path, beside) in seen:
            return
        seen.add((path, beside))
        code = self.code(path)
        for found in _INCLUDE.finditer(code):
            name, quoted = found[1] or found[2], bool(found[1])
            where = Location(path, code.count("\n", 0, found.start()) + 1)
            for folder in [*beside, *include_dirs] if quoted else include_dirs:
                if os.path.isfile(header := _tidy(os.path.join(folder, name.replace("\\", "/")))):
                    yield Inclusion(where, name, quoted, folder, header)
                    yield from self._walk(header, beside, include_dirs, seen)
                    break


def _tidy(path: str) -> str:
    """Without `..`, so that headers which include each other have few paths."""
    plain = os.path.normpath(path)
    return plain if os.path.realpath(plain) == os.path.realpath(path) else os.path.realpath(path)


def _code(path: str) -> str:
    """The text with its lines, but not its comments. Empty if the file cannot be read."""
    try:
        text = Path(path).read_text("utf-8-sig", "replace")
    except OSError:
        return ""
    return _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n") or " ", text)
