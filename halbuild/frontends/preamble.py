"""A shader's `preamble`, which the compiler sees as an included file."""

import posixpath
import re
from dataclasses import replace

from halbuild.errors import Diagnostic
from halbuild.model.source import Source

NAME = "<preamble>"

_VERSION_LINE = re.compile(rb"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)


def path_for(source: Source) -> str:
    """It is beside the source, so that its own includes are found as the source's are."""
    return posixpath.join(posixpath.dirname(source.path), NAME)


def version_of(source: Source) -> bytes:
    """The preamble's own `#version`, which serves a source that has none."""
    found = _VERSION_LINE.search(source.preamble.encode())
    return found[0] if found else b""


def text_of(source: Source) -> bytes:
    return _VERSION_LINE.sub(b"", source.preamble.encode()) + b"\n"


def located(diagnostic: Diagnostic, source: Source) -> Diagnostic:
    """No file has the preamble's lines, so a message quotes its line and points at the spec."""
    where = diagnostic.where
    if not (where and where.path == path_for(source)):
        return diagnostic
    line = "".join(source.preamble.split("\n")[where.line - 1 : where.line]).strip()
    message = f"in the preamble's line `{line}`: {diagnostic.message}"
    return replace(diagnostic, message=message, where=None, about="preamble")
