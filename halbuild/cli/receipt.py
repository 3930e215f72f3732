"""The last `halbuild build` in a folder: what was typed, and what that was found to mean.

Importing argparse and parsing a command line are a good part of a build with nothing to do. When
the same words come again, the receipt stands in for that, and the snapshot decides as ever.
"""

import marshal
import os
from contextlib import suppress
from itertools import pairwise

from halbuild import TYPE_CHECKING
from halbuild.engine.folder import BuildFolder
from halbuild.engine.sealed import Sealed
from halbuild.engine.snapshot import Snapshot, stamp_of
from halbuild.spec.find import find_specs
from halbuild.words import note

if TYPE_CHECKING:
    from typing import Any


def leave(
    words: list[str],
    folder: BuildFolder,
    patterns: list[str],
    request: "tuple[Any, ...]",
    packages: tuple[str, ...],
    answer: str,
) -> None:
    """`answer` is all that the command would print, and do, if it found nothing to build."""
    with suppress(OSError):  # it would only have saved time
        _receipt(words, folder).write(marshal.dumps((patterns, tuple(request), packages, answer)))


def answers(words: list[str]) -> bool:
    """Whether these are the last build's words and nothing has changed. If so, it says so."""
    if words[:1] != ["build"]:
        return False
    # A wrong guess finds no receipt for these words.
    named = (value for flag, value in pairwise(words) if flag in ("-o", "--output"))
    folder = BuildFolder(next(named, "build"))
    if not (kept := _receipt(words, folder).read()):
        return False
    patterns, request, packages, answer = marshal.loads(kept)
    with folder.locked(note):
        standing = Snapshot(folder, request).load()
        if not standing or standing.packages != packages or any(standing.changed()):
            return False
    if find_specs(patterns) != request[0]:
        return False
    print(answer)
    return True


def _receipt(words: list[str], folder: BuildFolder) -> Sealed:
    subject = stamp_of(__file__), os.getcwd(), words
    return Sealed(os.path.join(folder.snapshots, "receipt"), subject)
