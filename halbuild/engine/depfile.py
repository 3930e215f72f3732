"""Telling Make or Ninja what a build read, so that they need not start halbuild to find out."""

import os
import re
from collections.abc import Collection, Sequence

from halbuild.engine.folder import BuildFolder


def write_depfile(
    path: str, targets: Sequence[str], inputs: Collection[str] | None, folder: BuildFolder
) -> None:
    """Call it after `targets` have their final times. `inputs` is None if one has been edited."""
    if inputs is None:  # A file that never exists makes the outer build come back.
        inputs = [os.path.join(folder.private, "edited-meanwhile")]
    else:
        inputs = sorted(set(map(_nearest_existing, inputs)))
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    lines = [f"{' '.join(map(_escaped, targets))}:", *map(_escaped, inputs)]
    with open(path, "wb") as file:
        file.write(os.fsencode(" \\\n  ".join(lines) + "\n"))


def _nearest_existing(path: str) -> str:
    """Where an include was sought and not found, the folder's time will show if one appears."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    # Make and Ninja fold `..` away as text, which is wrong after a symbolic link.
    return os.path.realpath(path) if ".." in path.split(os.sep) else path


def _escaped(path: str) -> str:
    return re.sub(r"[ #:]", r"\\\g<0>", path).replace("$", "$$")
