"""Naming executables after the files that their commands wrote."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from halbuild.importer.compilation import Compilation, Environment
from halbuild.importer.draft import unused
from halbuild.importer.notes import Notes

_SUFFIXES = re.compile(r"(?<=.)(\.(comp|glsl|hlsl|spv|spirv))*(\.[A-Za-z]\w*)?$")


def executables(compilations: Iterable[Compilation], notes: Notes) -> dict[str, list[Compilation]]:
    """Commands with one stem that differ only in their target are one executable."""
    by_stem: dict[str, dict[Compilation, list[Compilation]]] = defaultdict(dict)
    for each in compilations:
        anywhere = replace(each, environment=Environment(), debug_level=1)
        targets = by_stem[_stem(each.output)].setdefault(anywhere, [])
        if all(each.environment != other.environment for other in targets):
            targets.append(each)

    named: dict[str, list[Compilation]] = {}
    taken: set[str] = set()  # some disks do not tell cases apart
    # Those that can keep their stems go first.
    for stem, rivals in sorted(by_stem.items(), key=lambda item: len(item[1]) > 1):
        folders = [os.path.dirname(targets[0].output) for targets in rivals.values()]
        common = os.path.commonpath(folders)
        for folder, targets in zip(folders, rivals.values(), strict=True):
            name = _clean("_".join([*filter(None, folder[len(common) :].split("/")), stem]))
            name += unused(name.casefold(), taken).removeprefix(name.casefold())
            taken.add(name.casefold())
            named[name] = targets
            if name != stem:
                message = f"'{stem}' is taken or cannot be a name, so this executable is '{name}'"
                notes.add(message, targets[0].where, kind="name")
    return named


def _stem(output: str) -> str:
    """`add` for add.spv, add.comp.spv and add.spv.h."""
    return _SUFFIXES.sub("", os.path.basename(output), count=1)


def _clean(name: str) -> str:
    name = "".join(c if c.isprintable() and c not in "\\{}" else "_" for c in name)
    return name if name.strip(".") else "shader"
