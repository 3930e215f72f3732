"""A command that makes a source."""

import posixpath
import re
from dataclasses import dataclass

OUTPUT = "\0output\0"
DEPFILE = "\0depfile\0"
"""These stand in an argument for the paths of scratch files. No real argument can hold a NUL."""

_STORED = re.compile(r"([^/]*)@([0-9a-f]{64})(\.\w+)$")


@dataclass(frozen=True)
class Generator:
    """It runs in the spec's folder, and paths are relative to that."""

    arguments: tuple[str, ...]
    """The program first."""
    inputs: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    """Where it may look for the files that its depfile names."""
    environment: tuple[tuple[str, str], ...] = ()


def stored_path(template: str, digest: str, suffix: str) -> str:
    """What compilers call a generated source, which is only in the store.

    It lies beside its template, as includes expect. Whichever stage comes to point at it, the
    engine can tell from the path what to show.
    """
    folder, name = posixpath.split(template)
    return posixpath.join(folder, f"{name.partition('.')[0][:100]}@{digest}{suffix}")


def stored_source(path: str) -> tuple[str, str] | None:
    """The digest and a plain file name, if the path is a `stored_path`."""
    found = _STORED.search(path)
    return (found[2], found[1] + found[3]) if found else None
