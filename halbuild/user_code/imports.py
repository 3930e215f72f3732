"""A task's own copies of the user's modules.

Each task runs them anew, from the bytes that it records. So none is ever stale, no state passes
from one variant to the next, and two specs can each have a `gen.py`. Only their bytecode is kept.
The standard library and installed packages, which take the time, stay loaded.
"""

import builtins
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from halbuild.host import interpreter
from halbuild.model.job import Job
from halbuild.user_code.reads import ReadWatcher, is_library, unwatched

_SHARED = sys.stdlib_module_names | {"halbuild"}
"""The worker itself needs these, so no file of the user's can hide one."""


class OwnModules(MetaPathFinder, Loader):
    def __init__(self, job: Job, watcher: ReadWatcher, file: str) -> None:
        """`file` is absolute. Its folder is searched first, as if it were run as a script."""
        self._job, self._watcher, self._file = job, watcher, file
        self._path = [os.path.dirname(file), *interpreter.search_path()]
        self._modules: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}
        self._sought = set(_SHARED)
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._main: ModuleType | None = None

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Within the block, imports find these modules. It can be entered again."""
        before, path, writes = dict(sys.modules), sys.path, sys.dont_write_bytecode
        for name in self._modules:
            self._hide(name)
        sys.modules.update(self._modules)
        sys.path, sys.dont_write_bytecode = self._path, True
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            new = {name: m for name, m in sys.modules.items() if before.get(name) is not m}
            self._modules = {name: module for name, module in new.items() if _is_own(module)}
            for name in self._modules:
                del sys.modules[name]
            sys.modules.update(self._hidden)
            self._hidden = {}
            sys.meta_path.remove(self)
            self._path, sys.path, sys.dont_write_bytecode = sys.path, path, writes
            # A finder remembers what was in its folder.
            for folder in [each for each in sys.path_importer_cache if not is_library(each)]:
                del sys.path_importer_cache[folder]

    def main(self) -> ModuleType:
        """The file itself. Its neighbours can import it by name, as the same module."""
        if not self._main:
            name = os.path.splitext(os.path.basename(self._file))[0]
            name = f"{name}_" if name in _SHARED else name
            spec = spec_from_file_location(name, self._file, loader=self)
            assert spec
            spec.submodule_search_locations = None
            self._hide(name)
            sys.modules[name] = module = module_from_spec(spec)
            self.exec_module(module)
            self._main = module
        return self._main

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        shared = name.partition(".")[0] in _SHARED
        folders = list(path or (interpreter.search_path() if shared else sys.path))
        # A place with no module is an input too, so a new file there is noticed.
        for folder in () if shared else folders:
            base = os.path.join(folder, name.rpartition(".")[2])
            for place in (base, f"{base}.py", os.path.join(base, "__init__.py")):
                self._watcher.record(place, "kind")
        with unwatched():
            spec = self._find_elsewhere(name, path, folders if shared else None)
        if not (spec and spec.origin and spec.has_location) or is_library(spec.origin):
            return spec
        if isinstance(spec.loader, ExtensionFileLoader):
            message = f"'{name}' is native code, which cannot be loaded again after an edit"
            raise ImportError(f"{message}: install it, or run this file as a command")
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__file__
        with unwatched():
            source = self._job.read(self._watcher.name(module.__file__))
        if source is None:
            raise ImportError(f"{module.__file__} has gone")
        vars(module)["__builtins__"] = self._builtins
        exec(_compiled(module.__file__, source), vars(module))

    def _find_elsewhere(
        self, name: str, path: Sequence[str] | None, only_in: list[str] | None
    ) -> ModuleSpec | None:
        searched, sys.path = sys.path, only_in or sys.path
        try:
            specs = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
            return next(filter(None, specs), None)
        finally:
            sys.path = searched

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Python asks no finder about a name that is loaded, though the user may have a module of
        that name too."""
        if not level and (top := name.partition(".")[0]) not in self._sought:
            self._sought.add(top)
            if top in sys.modules and not self._is_loaded_here(sys.modules[top]):
                spec = self.find_spec(top, None)
                if spec and spec.loader is self:
                    self._hide(top)
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _is_loaded_here(self, module: ModuleType) -> bool:
        return getattr(module, "__loader__", None) is self

    def _hide(self, top: str) -> None:
        if top in sys.modules:
            for name in [each for each in sys.modules if each.partition(".")[0] == top]:
                self._hidden[name] = sys.modules.pop(name)


def _is_own(module: object) -> bool:
    known = getattr(module, "__dict__", {})
    if isinstance(known.get("__loader__"), OwnModules):
        return True
    # A namespace package has only folders. Its own `__path__` would look for them again.
    places = [known["__file__"]] if known.get("__file__") else []
    places = places or list(getattr(known.get("__path__"), "_path", ()))
    return bool(places) and not all(map(is_library, places))


@lru_cache(maxsize=1024)
def _compiled(path: str, source: bytes) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)
