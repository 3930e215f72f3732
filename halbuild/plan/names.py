"""The names of tasks and of files."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING

from halbuild.errors import Location, SpecError, display_path
from halbuild.model.stage import TaskId

if TYPE_CHECKING:  # A rebuild that plans nothing needs only the packages' names.
    from halbuild.model.library import Library, Target

BINARIES = "binaries"
C_FILES = "c"
PACKAGE_SUFFIX = ".halpkg"

_MAX_BASE_NAME = 220  # of 255 bytes, leaving room for `.materialize.layout.json`


def task_id(stage: str, library: Library, name: str, target: Target) -> str:
    return str(TaskId(stage, library.module, name, target.name))


def package_id(module: str) -> str:
    return str(TaskId("package", module))


def package_path(module: str) -> str:
    return module + PACKAGE_SUFFIX


class FileNames:
    """Makes sure that no two things in a build folder get one name, on any file system."""

    def __init__(self) -> None:
        self._taken: dict[str, tuple[str, Location | None]] = {}

    def claim_module(self, module: str, spec: str) -> None:
        what = f"the module '{module}' of {display_path(spec)}"
        self._claim(package_path(module), what, Location(spec))

    def claim_rendered(self, library: Library, name: str, where: Location) -> None:
        """The binaries that the file embeds lie beside it."""
        for suffix in "", ".bin":
            self._claim(
                f"{C_FILES}/{name}{suffix}", f"a file that '{library.module}' renders", where
            )

    def claim_c_file(self, library: Library, path: str) -> None:
        self._claim(path, f"the C for the module '{library.module}'", Location(library.spec))

    def claim(self, library: Library, name: str, target: Target, where: Location | None) -> None:
        self._claim(library.base_name(name, target), f"'{name}' for '{target.name}'", where)

    def _claim(self, file_name: str, what: str, where: Location | None) -> None:
        if len(file_name.encode()) > _MAX_BASE_NAME:
            message = f"the file name for {what} would be over {_MAX_BASE_NAME} bytes long"
            raise SpecError(message, where)
        folded = unicodedata.normalize("NFC", file_name).casefold()
        if folded in self._taken:
            other, other_place = self._taken[folded]
            raise SpecError(
                f"{what} and {other} would both be written as {file_name}",
                where or other_place,
                hint="rename one; names that differ only in case are the same on some disks",
            )
        self._taken[folded] = what, where
