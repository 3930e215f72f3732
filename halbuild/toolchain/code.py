"""halbuild's own code as a tool: the modules that one stage runs, and none of the others.

A release that changes only the command line, or only one backend, leaves other keys as they were.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from halbuild.host.files import Stamp, stamp_of
from halbuild.toolchain.tools import PythonTool

_PACKAGE = "halbuild"
_SITE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_ONLY_FOR_TYPES = re.compile(r"^if TYPE_CHECKING:.*\n(?:(?: .*)?\n)*", re.MULTILINE)
_IMPORT = re.compile(
    r"^\s*(?:import (halbuild[\w.]*)|from (halbuild[\w.]*) import (\([^)]*\)|.*))", re.MULTILINE
)


class Code(PythonTool, frozen=True):
    """Some modules, all of halbuild that they import, and the data files beside those."""

    modules: tuple[str, ...] = ()
    """Of a plug-in's module, only the imports count here, since the plug-in is a tool itself."""

    def files(self) -> Iterable[str]:
        pending, seen, files = list(self.modules), {_PACKAGE}, set[str]()
        for module in pending:  # The top package is left out, because it holds the version number.
            if module in seen:
                continue
            seen.add(module)
            if (package := module.partition(".")[0]) == _PACKAGE:
                files.update(own := list(_files_of(module)))
                pending.append(module.rpartition(".")[0])
            else:
                own = list(PythonTool(package).files())
            for path in own:
                pending += _imports(path, stamp_of(path)) if path.endswith(".py") else ()
        return files


def code_of(*modules: str) -> tuple[PythonTool, ...]:
    """The tools for a step that is in these modules, which may be those of a plug-in."""
    plug_ins = sorted({module.partition(".")[0] for module in modules} - {_PACKAGE})
    return Code(_PACKAGE, modules=("halbuild.engine.job", *modules)), *map(PythonTool, plug_ins)


def _files_of(module: str) -> Iterator[str]:
    """A package's data files may lie in its folder, or in one below that is no package."""
    path = os.path.join(_SITE, *module.split("."))
    if os.path.isfile(f"{path}.py"):
        yield f"{path}.py"
    for folder, below, names in os.walk(path):
        below[:] = [
            name
            for name in below
            if name != "__pycache__" and not os.path.exists(f"{folder}/{name}/__init__.py")
        ]
        own = (name for name in names if name == "__init__.py" or not name.endswith(".py"))
        yield from (os.path.join(folder, name) for name in own)


@cache
def _imports(path: str, stamp: Stamp | None) -> list[str]:
    """A name that is imported from a package may be a module too, so it is listed as one."""
    with open(path, encoding="utf-8", errors="replace") as file:
        text = _ONLY_FOR_TYPES.sub("", file.read())
    found = []
    for plain, module, names in _IMPORT.findall(text):
        found.append(plain or module)
        if module and os.path.isdir(os.path.join(_SITE, *module.split("."))):
            found += (f"{module}.{name}" for name in re.findall(r"\w+", names))
    return found
