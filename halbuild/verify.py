"""Holding a build folder against a build from nothing."""

import filecmp
import os
import tempfile
from collections.abc import Callable
from contextlib import closing

from halbuild.engine.folder import BuildFolder
from halbuild.engine.state import State
from halbuild.errors import Diagnostic, HalbuildError, Location
from halbuild.model.action import Owner
from halbuild.model.request import Request


def compare_with_clean(
    request: Request, folder: BuildFolder, build: Callable[[BuildFolder], object]
) -> None:
    """`build` must use no cache. Raises an error that names each difference."""
    with tempfile.TemporaryDirectory(prefix="halbuild-verify-") as scratch:
        clean = BuildFolder(scratch)
        build(clean)
        expected = _outputs(request, clean)
        surplus = _outputs(request, folder) - expected if request.whole else set()
        faults = dict.fromkeys(surplus, "a clean build does not make it")
        for path in expected:
            if not os.path.isfile(folder / path):
                faults[path] = "a clean build makes it, and it is missing"
            elif not filecmp.cmp(folder / path, clean / path, shallow=False):
                faults[path] = "a clean build gives other bytes"
    if faults:
        found = [Diagnostic(faults[path], Location(folder / path)) for path in sorted(faults)]
        hint = "either the cache holds a wrong result, or a compiler's output varies between runs"
        raise HalbuildError.of([*found, Diagnostic(f"{len(found):,} files differ", hint=hint)])


def _outputs(request: Request, folder: BuildFolder) -> set[str]:
    with closing(State(folder, read_only=True)) as state:
        return {path for spec in request.specs for path in state.outputs(Owner("", spec))}
