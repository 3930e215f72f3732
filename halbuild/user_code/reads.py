"""Making inputs of the files that a user's Python opens, lists or asks about."""

import linecache
import os
import re
import sys
import zipimport
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import PurePath
from types import FrameType
from typing import Any

from halbuild.errors import CompileError, Location
from halbuild.host import interpreter
from halbuild.host.files import Stamp, is_live, stamp_of
from halbuild.model.action import Workspace
from halbuild.model.views import View, path_from

_WRITES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_UNAUDITED = {name: vars(os)[name] for name in ("access", "lstat", "readlink", "stat")}
"""No audit event tells of these, so they are replaced while the user's code runs."""
_WANTS_ONLY_THE_KIND = re.compile(r"exists|is_?(file|dir|link|symlink)|realpath|resolve|samefile")
"""The names of the functions that ask for a file's status, and use neither its size nor a time."""
_METADATA_FINDERS = ("importlib.metadata", "importlib_metadata")
_watching: "ReadWatcher | None" = None
_paused = ContextVar("paused", default=False)
"""It is each thread's own, since the user's code may read files in several."""


@cache
def _libraries() -> tuple[str, ...]:
    halbuild = os.path.dirname(os.path.dirname(__file__))
    folders = [halbuild, *interpreter.standard_folders(), *interpreter.package_folders()]
    return tuple(os.path.join(folder, "") for folder in folders)


def is_library(path: str) -> bool:
    """Whether an absolute path belongs to one of the task's tools, and so is in its key."""
    return os.path.join(path, "").startswith(_libraries())


class ReadWatcher:
    """Python opens the files itself, so what the job records must be shown to be what it saw."""

    def __init__(self, job: Workspace) -> None:
        self._job = job
        self._seen: set[tuple[str, View, bool]] = set()
        self._written: set[str] = set()
        self._traced: set[str] = set()
        """The folders whose links have been recorded."""
        self._stamps: dict[str, Stamp | None] = {}
        self._scratch: tuple[str, ...] = ()
        """The temporary folders that the code has made."""

    def name(self, path: str) -> str:
        """A path that the user's code gave, as one from the spec's folder."""
        return path_from(self._job.root, _absolute(path))

    @contextmanager
    def watching(self) -> Iterator[None]:
        global _watching
        _add_hook()
        # What these caches have from an earlier task would be used without being read.
        linecache.clearcache()
        vars(zipimport)["_zip_directory_cache"].clear()
        _watching = self
        vars(os).update({name: _watched(name) for name in _UNAUDITED})
        try:
            yield
        finally:
            _watching = None
            vars(os).update(_UNAUDITED)

    def confirm(self) -> None:
        for path, stamp in self._stamps.items():
            if stamp_of(os.path.join(self._job.root, path)) != stamp:
                message = "the file changed while Python code was reading it"
                raise CompileError(message, Location(path), hint="build again")

    def record(self, given: object, view: View, *, opens: bool = False) -> None:
        """A file that the code `opens` must stay as it is until the call ends."""
        if not isinstance(given, str | bytes | os.PathLike):  # It is a descriptor.
            return
        path = _absolute(given)
        if (
            (path, view, opens) in self._seen
            or "\0" in path
            or (not view and path in self._written)
        ):
            return
        self._seen.add((path, view, opens))
        if is_library(path) or is_live(path) or os.path.join(path, "").startswith(self._scratch):
            return
        with unwatched():
            name = self.name(path)
            if opens:
                self._stamps[name] = stamp_of(path)
            if view or os.path.isfile(path) or not os.path.exists(path):  # A pipe would be drained.
                self._job.observe(name, view)
            if name.startswith(".."):
                self._record_links(path)

    def on_call(self, function: str, path: object, caller: FrameType) -> None:
        """A file's contents stand for its size and its times, which no cache could share."""
        self.record(path, "link" if function == "readlink" else "kind")
        while caller.f_code.co_name in _UNAUDITED and caller.f_back:  # These are pathlib's.
            caller = caller.f_back
        if function.endswith("stat") and not _WANTS_ONLY_THE_KIND.search(caller.f_code.co_name):
            self.record(path, "")

    def on_event(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        if event in ("os.listdir", "os.scandir"):
            # Many packages, NumPy among them, look for their own metadata in each folder of the
            # path. The task's tools stand for that, or any new file would make the task stale.
            if caller.f_globals.get("__name__") not in _METADATA_FINDERS:
                self.record(arguments[0] or ".", "listing")
        elif isinstance(arguments[0], int):
            return
        elif event == "tempfile.mkdtemp":
            self._scratch += (os.path.join(_absolute(arguments[0]), ""),)
        elif arguments[2] & _WRITES:  # What the code makes for itself, such as a log, is no input.
            self._written.add(_absolute(arguments[0]))
        elif (path := os.fsdecode(arguments[0])).endswith(".pyc") and not is_library(path):
            # A loader then reads the source. Bytecode is trusted for an edit in the same second.
            raise FileNotFoundError(path)
        else:
            self.record(path, "", opens=True)

    def _record_links(self, path: str) -> None:
        """The name of a file outside the spec's folder has lost the links that led there."""
        if (parent := os.path.dirname(path)) in self._traced:
            return
        self._traced.add(parent)
        for folder in filter(os.path.islink, _folders_off_the_way(self._job.root, path)):
            self._job.observe(self.name(folder), "link")


@lru_cache(maxsize=256)
def _folders_off_the_way(root: str, path: str) -> list[str]:
    """The folders above a path that are not above the root too."""
    return [str(each) for each in PurePath(path).parents if not PurePath(root).is_relative_to(each)]


@contextmanager
def unwatched() -> Iterator[None]:
    """For halbuild's own work in the middle of the user's."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


def _absolute(path: Any) -> str:
    """`..` stays as it is: past a symbolic link it does not undo the step before."""
    return os.path.join(os.getcwd(), os.fsdecode(path))


@cache
def _watched(function: str) -> Callable[..., Any]:
    def watched(path: Any, *others: Any, **options: Any) -> Any:
        if _watching and not _paused.get() and options.get("dir_fd") is None:
            _watching.on_call(function, path, sys._getframe(1))
        return _UNAUDITED[function](path, *others, **options)

    return watched


@cache
def _add_hook() -> None:
    """An audit hook cannot be removed, so a process gets one on its first use."""
    events = {"open", "os.listdir", "os.scandir", "tempfile.mkdtemp"}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events and _watching and not _paused.get():
            _watching.on_event(event, arguments, sys._getframe(1))

    sys.addaudithook(hook)
