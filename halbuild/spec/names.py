"""Checks on the names and paths in a spec, and matching them against patterns."""

import glob
import os
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO

from halbuild.errors import Location, SpecError, display_path, nearest, suggest
from halbuild.model.views import Reads, look
from halbuild.spec.nodes import Located, Text


def check_name(name: str, kind: str, place: Located | Location) -> None:
    """Modules, executables and targets give their names to files."""
    if not name.strip("."):
        message = f"'{name}' cannot be the name of {kind}"
    elif "/" in name or "\\" in name or not name.isprintable():
        bad = next(char for char in name if char in "/\\" or not char.isprintable())
        message = f"the name of {kind} becomes a file name, and cannot have {bad!r}"
    else:
        return
    raise SpecError(message, place if isinstance(place, Location) else place.where)


def selects(patterns: Sequence[str], *names: str) -> bool:
    """Whether shell patterns select a thing with any of these names. `!pattern` rules it out."""
    return _selects(tuple(patterns), names)


@lru_cache(maxsize=4096)
def _selects(patterns: tuple[str, ...], names: tuple[str, ...]) -> bool:
    hits = [p for p in patterns if any(_matches(p.removeprefix("!"), name) for name in names)]
    if any(pattern.startswith("!") for pattern in hits):
        return False
    return bool(hits) or (bool(patterns) and all(p.startswith("!") for p in patterns))


def is_wild(pattern: str) -> bool:
    return not {"*", "?", "["}.isdisjoint(pattern)


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The names that one pattern selects. A plain name costs only one look-up."""
    if not is_wild(pattern):
        return [pattern] if pattern in names else []
    return [name for name in names if _matches(pattern, name)]


def _matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name, pattern)


def check_patterns(patterns: Iterable[Text], names: Collection[str], kind: str) -> None:
    """A pattern that matches nothing is probably misspelt."""
    for pattern in patterns:
        bare = pattern.removeprefix("!")
        if bare not in names and not any(fnmatchcase(name, bare) for name in names):
            raise SpecError(f"no {kind} matches '{bare}'", pattern.where, hint=suggest(bare, names))


class Paths:
    """Turns paths as typed, in any file of a spec, into paths from the root file's folder."""

    def __init__(self, root: str, reads: Reads) -> None:
        """Each question that is asked of the disk is noted among `reads`."""
        self._root = root
        self._reads = reads
        self._found: dict[tuple[str, str, bool], str] = {}

    def existing(self, typed: Text, *, folder: bool = False) -> str:
        key = typed.place[0], typed, folder
        if key not in self._found:
            # `..` stays as it is: past a symbolic link it does not undo the step before.
            base = PurePosixPath(typed.place[0]).parent
            base = base.relative_to(self._root) if base.is_relative_to(self._root) else base
            path = str(base / typed)
            found = look(self._reads, os.path.join(self._root, path), "kind")
            _check_kind(found, "folder" if folder else "file", typed)
            self._found[key] = path
        return self._found[key]

    def open(self, path: str) -> IO[bytes]:
        """Open a file that `existing` gave, for a spec that depends on its contents."""
        look(self._reads, whole := os.path.join(self._root, path), "")
        try:
            return open(whole, "rb")
        except OSError as error:
            raise SpecError(f"cannot read {path}: {error.strerror}") from None

    def find(self, typed: Text) -> str | None:
        """As `existing`, for text that may not be meant as a path."""
        found = look(self._reads, os.path.join(os.path.dirname(typed.place[0]), typed), "kind")
        return self.existing(typed) if found == "file" else None


def _check_kind(found: str | None, kind: str, typed: Text) -> None:
    if found == kind:
        return
    if found:
        raise SpecError(f"'{typed}' is not a {kind}", typed.where)
    raise SpecError(f"there is no {kind} '{typed}'", typed.where, hint=_nearest_path(typed))


def _nearest_path(typed: Text) -> str:
    """A hint that corrects the first part of the path that does not exist."""
    base, parts = os.path.dirname(typed.where.path), PurePosixPath(typed).parts
    for index, part in enumerate(parts):
        parent = os.path.join(base, *parts[:index])
        if not os.path.exists(os.path.join(parent, part)):
            if near := nearest(part, sorted(glob.glob("*", root_dir=parent))):
                return f"did you mean '{PurePosixPath(*parts[:index], near, *parts[index + 1 :])}'?"
            break
    return f"paths are relative to the folder of {display_path(typed.where.path)}"
