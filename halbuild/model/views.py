"""Views of a file, for a task that depends on less than all of its bytes.

What a task read is named by a path, or by a path and a view. An edit that leaves the view as it was
does not make the task stale, and the engine does not even look at the task.
"""

import codecs
import hashlib
import os
import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from halbuild.host.files import stamp_of
from halbuild.model.action import Digest, digest_of

View = Literal["", "code", "program", "kind", "real", "listing", "link", "stamp"]
"""All the bytes; GLSL without its comments; the bytes if they can be run; "file" or "folder"; the
path without links; the names in a folder; what a symbolic link says; or the stamp, which spares
reading a large file that no other machine's task depends on."""

Reads = dict[str, Digest | None]
"""What was found under each name. None means that there was no file."""

_COMMENT_OR_QUOTED = re.compile(
    rb'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"?|#[ \t]*include[ \t]*<[^>\n]*>)', re.DOTALL
)
_CONTINUED_COMMENT = re.compile(rb"//.*\\\n")
# A backslash that is now at the end of its line would join the next, and a NUL means UTF-16.
_UNMOVABLE = (b"__LINE__", b"\\\n", b"\0")


def name_of(path: str, view: View) -> str:
    return f"{path}\0{view}" if view else path


def path_of(name: str) -> str:
    return name.partition("\0")[0]


def path_from(root: str, path: str) -> str:
    """A path that a tool gave, as one from the spec's folder. An absolute path would make another
    checkout's build look at this checkout's file."""
    if not os.path.isabs(path):
        return str(PurePosixPath(path))
    if inside := _below(root, path) or _below(real := os.path.realpath(root), path):
        return inside
    folder, name = os.path.split(path)
    return os.path.relpath(os.path.join(os.path.realpath(folder), name), real)


@lru_cache(maxsize=1024)  # Thousands of tests look for their imports in the same places.
def _below(folder: str, path: str) -> str | None:
    given = PurePosixPath(path)
    return str(given.relative_to(folder)) if given.is_relative_to(folder) else None


def observe(name: str) -> Digest | None:
    """The digest that a file, or a view of it, has now."""
    path, _, view = name.partition("\0")
    if view == "kind":
        return "file" if os.path.isfile(path) else "folder" if os.path.isdir(path) else None
    if view == "real":
        return digest_of(os.fsencode(os.path.realpath(path)))
    if view == "stamp":
        return digest_of(ascii(stamp).encode()) if (stamp := stamp_of(name)) else None
    if view == "program" and not os.access(path, os.X_OK):
        return None
    try:
        if view == "link":
            return digest_of(os.fsencode(os.readlink(path)))
        if view == "listing":
            return digest_of(ascii(sorted({*os.listdir(path)} - {"__pycache__"})).encode())
        with open(path, "rb", buffering=0) as file:
            if view == "code":
                return digest_in("code", file.readall())
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def look(reads: Reads, path: str, view: View) -> Digest | None:
    """Observe a file, and note the answer among `reads`."""
    if "\0" in path:  # A spec can spell this, and no file has such a name.
        return None
    if (name := name_of(path, view)) not in reads:
        reads[name] = observe(name)
    return reads[name]


@lru_cache(maxsize=256)  # Thousands of variants share a few headers.
def digest_in(view: View, data: bytes) -> Digest:
    code = without_comments(data) if view == "code" else None
    return digest_of(data if code is None else b"code\0" + code)


@lru_cache(maxsize=256)
def without_comments(text: bytes) -> bytes | None:
    """GLSL without its comments, blank lines and indentation, or None if it needs its lines."""
    text = as_plain(text)
    # The compiler takes a lone CR for the end of a line, and should warn of a continued comment.
    if b"\r" in text or _CONTINUED_COMMENT.search(text):
        return None
    code = _COMMENT_OR_QUOTED.sub(lambda found: found[1] or b" ", text.replace(b"\\\n", b""))
    code = b"".join([line + b"\n" for line in map(bytes.strip, code.split(b"\n")) if line])
    return None if any(mark in code for mark in _UNMOVABLE) else code


def as_plain(text: bytes) -> bytes:
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
