"""Telling Make or Ninja what a build read, so that they need not start halbuild to find out."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import closing

from halbuild.engine.folder import BuildFolder
from halbuild.engine.snapshot import Snapshot
from halbuild.engine.state import State
from halbuild.model.request import Request


def write_depfile(path: str, targets: Sequence[str], request: Request, folder: BuildFolder) -> None:
    """After a successful build, and after `targets` have their final times."""
    with folder.locked(lambda _: None):
        inputs = _inputs(request, folder)
    if inputs is None:  # a file that never exists makes the outer build come back
        inputs = [os.path.join(folder.private, "edited-meanwhile")]
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    lines = [f"{' '.join(map(_escaped, targets))}:", *map(_escaped, inputs)]
    with open(path, "wb") as file:
        file.write(os.fsencode(" \\\n  ".join(lines) + "\n"))


def _inputs(request: Request, folder: BuildFolder) -> Iterable[str] | None:
    """Specs, sources and tools. None if one has changed since it was read."""
    standing = Snapshot(folder, request).load()
    if not standing or any(standing.changed()):
        return None
    with closing(State(folder, read_only=True)) as state:
        outputs = {folder / path for path in state.outputs()}
    return sorted({_nearest_existing(path) for path in standing.stamps.keys() - outputs})


def _nearest_existing(path: str) -> str:
    """Where an include was sought and not found, the folder's time will show if one appears."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    # Make and Ninja fold `..` away as text, which is wrong after a symbolic link.
    return os.path.realpath(path) if ".." in path.split(os.sep) else path


def _escaped(path: str) -> str:
    return re.sub(r"[ #:]", r"\\\g<0>", path).replace("$", "$$")
