"""Reading a source and its includes through a job."""

import codecs
import posixpath
from functools import lru_cache
from pathlib import PurePosixPath

from halbuild.errors import CompileError, Location
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Interface, Module
from halbuild.model.source import Dialect, Source
from halbuild.model.views import as_plain

MAX_INCLUDE_DEPTH = 200


def read_bytes(job: Job, path: str) -> bytes:
    if (data := job.read(path)) is None:
        raise CompileError("the file has gone", Location(path))
    return data


def read_text(job: Job, path: str) -> bytes:
    """As compilers want it, however an editor saved it. Comments may be in any 8-bit encoding."""
    data = read_bytes(job, path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CompileError("the file is in UTF-16", Location(path, 1), hint="save it as UTF-8")
    return as_plain(data)


@lru_cache(maxsize=1024)
def include_places(include_dirs: tuple[str, ...], name: str, includer: str | None) -> list[str]:
    """Where to look, in order: beside the `includer`, if one is given, then in the folders."""
    beside = [] if includer is None else [posixpath.dirname(includer)]
    return [str(PurePosixPath(folder, name)) for folder in [*beside, *include_dirs]]


def read_object(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    return Module(read_bytes(job, source.path), Interface("object"))
