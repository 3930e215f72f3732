"""Slang to SPIR-V, in this process, through the C API of the library in the slangpy wheel."""

import ctypes
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_size_t, c_uint32, c_void_p
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from halbuild.host.libraries import load_library
from halbuild.host.start_up import starting_up
from halbuild.toolchain.tools import SLANGPY

Reader = Callable[[str], bytes | None]
"""Gives the contents of a file, or None if there is none."""


class SlangRequest(Struct, frozen=True):
    path: str
    arguments: tuple[str, ...]
    """Options as slangc takes them."""
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    """Compute kernels. Without any, Slang finds the entry points of all stages itself."""


class SlangResult(Struct, frozen=True):
    code: bytes | None
    """None if there were errors."""
    log: str
    wave_sizes: dict[str, int]
    """For each entry point with `[WaveSize]`, which leaves no trace in the code."""


def compile_slang(request: SlangRequest, read: Reader) -> SlangResult:
    """Slang keeps the modules that it has loaded with the request, and not with the session.

    So nothing of one compilation outlives it, and an edited module is always read again.
    """
    library, files = _library(), _FileSystem(read)
    handle = library.spCreateCompileRequest(_session())
    try:
        words = (c_char_p * len(request.arguments))(*map(str.encode, request.arguments))
        status = library.spProcessCommandLineArguments(handle, words, len(words))
        library.spSetFileSystem(handle, files.pointer)
        for name, value in request.defines:
            library.spAddPreprocessorDefine(handle, name.encode(), value.encode())
        for folder in request.include_dirs:
            library.spAddSearchPath(handle, os.fsencode(folder))
        unit = library.spAddTranslationUnit(handle, _LANGUAGE_SLANG, None)
        library.spAddTranslationUnitSourceFile(handle, unit, os.fsencode(request.path))
        for name in request.entry_points:
            library.spAddEntryPoint(handle, unit, name.encode(), _STAGE_COMPUTE)
        blob = c_void_p()
        if status >= 0 and library.spCompile(handle) >= 0:
            library.spGetTargetCodeBlob(handle, 0, ctypes.byref(blob))
        code = _taken(blob) if blob else None
        if files.raised:
            raise files.raised[0]
        log = library.spGetDiagnosticOutput(handle).decode(errors="replace")
        return SlangResult(code, log, dict(_wave_sizes(handle)) if code else {})
    finally:
        library.spDestroyCompileRequest(handle)


_LANGUAGE_SLANG, _STAGE_COMPUTE = 1, 6
_PATH_TYPE_FILE = 1
_NOT_IMPLEMENTED, _NO_INTERFACE, _NOT_FOUND = 0x80004001, 0x80004002, 0x82000005
# The first fields of the ids of ISlangUnknown, ISlangCastable, ISlangFileSystem and its extension.
_INTERFACES = (0, 0x87EDE0E1, 0x003A09FC, 0x5FB632D2)
_Out = POINTER(c_void_p)


@cache
def _library() -> ctypes.CDLL:
    handle = c_void_p
    return load_library(
        SLANGPY.library(),
        {
            "slang_createBlob": (c_void_p, c_char_p, c_size_t),
            "spAddEntryPoint": (c_int, handle, c_int, c_char_p, c_uint32),
            "spAddPreprocessorDefine": (None, handle, c_char_p, c_char_p),
            "spAddSearchPath": (None, handle, c_char_p),
            "spAddTranslationUnit": (c_int, handle, c_int, c_char_p),
            "spAddTranslationUnitSourceFile": (None, handle, c_int, c_char_p),
            "spCompile": (c_int32, handle),
            "spCreateCompileRequest": (handle, handle),
            "spCreateSession": (handle, c_char_p),
            "spDestroyCompileRequest": (None, handle),
            "spGetDiagnosticOutput": (c_char_p, handle),
            "spGetReflection": (handle, handle),
            "spGetTargetCodeBlob": (c_int32, handle, c_int, _Out),
            "spProcessCommandLineArguments": (c_int32, handle, POINTER(c_char_p), c_int),
            "spReflection_getEntryPointByIndex": (handle, handle, c_size_t),
            "spReflection_getEntryPointCount": (c_size_t, handle),
            "spReflectionEntryPoint_getComputeWaveSize": (None, handle, POINTER(c_size_t)),
            "spReflectionEntryPoint_getName": (c_char_p, handle),
            "spSetFileSystem": (None, handle, c_void_p),
        },
    )


@cache
@starting_up()
def _session() -> int:
    """The process has one, because loading Slang's core module takes as long as ten kernels."""
    return int(_library().spCreateSession(None))


def _wave_sizes(request: int) -> Iterator[tuple[str, int]]:
    library = _library()
    program = library.spGetReflection(request)
    for index in range(library.spReflection_getEntryPointCount(program)):
        entry, size = library.spReflection_getEntryPointByIndex(program, index), c_size_t()
        library.spReflectionEntryPoint_getComputeWaveSize(entry, ctypes.byref(size))
        if size.value:
            yield library.spReflectionEntryPoint_getName(entry).decode(), size.value


def _taken(blob: c_void_p) -> bytes:
    """The contents of an ISlangBlob, which is then released."""
    release, start, size = ctypes.cast(blob, POINTER(_Out))[0][2:5]
    data = ctypes.string_at(
        CFUNCTYPE(c_void_p, c_void_p)(start)(blob), CFUNCTYPE(c_size_t, c_void_p)(size)(blob)
    )
    CFUNCTYPE(c_uint32, c_void_p)(release)(blob)
    return data


class _FileSystem:
    """An ISlangFileSystemExt, so that Slang opens no file itself and learns no absolute path."""

    def __init__(self, read: Reader) -> None:
        self._read = cache(read)
        self.raised: list[BaseException] = []
        """ctypes would print and drop these exceptions."""
        status, text = c_uint32, c_char_p
        # In the order of slang.h. Each has its result's type, then those of its arguments.
        methods: Sequence[tuple[Any, ...]] = (
            (self._query_interface, status, POINTER(c_uint32), _Out),
            (lambda: 1, c_uint32),  # addRef
            (lambda: 1, c_uint32),  # release
            (self._cast_as, c_void_p, POINTER(c_uint32)),
            (self._load_file, status, text, _Out),
            (self._unique_identity, status, text, _Out),
            (self._combined_path, status, c_uint32, text, text, _Out),
            (self._path_type, status, text, POINTER(c_uint32)),
            (lambda _kind, path, out: _give(_simplified(path), out), status, c_int, text, _Out),
            (lambda: None, None),  # clearCache
            (lambda *_: _NOT_IMPLEMENTED, status, text, c_void_p, c_void_p),  # enumerate
            (lambda: 0, ctypes.c_uint8),  # getOSPathKind: the paths are not the system's
        )
        self._callbacks = [self._callback(*method) for method in methods]
        addresses = (ctypes.cast(each, c_void_p) for each in self._callbacks)
        self._table = (c_void_p * len(methods))(*addresses)
        self._object = c_void_p(ctypes.addressof(self._table))
        self.pointer = ctypes.addressof(self._object)

    def _callback(self, method: Callable[..., int | None], result: Any, *arguments: Any) -> Any:
        def call(_this: int, *given: object) -> int | None:
            try:
                return method(*given)
            except BaseException as error:
                self.raised.append(error)
                return _NOT_FOUND

        return CFUNCTYPE(result, c_void_p, *arguments)(call)

    def _cast_as(self, interface: Any) -> int | None:
        return self.pointer if interface[0] in _INTERFACES else None

    def _query_interface(self, interface: Any, out: Any) -> int:
        out[0] = self._cast_as(interface)
        return 0 if out[0] else _NO_INTERFACE

    def _contents(self, path: bytes) -> bytes | None:
        """The standard modules lie beside the library, and are part of the tool."""
        name = os.fsdecode(_simplified(path))
        if Path(name).is_relative_to(SLANGPY.library().parent):
            return Path(name).read_bytes() if os.path.isfile(name) else None
        return self._read(name)

    def _load_file(self, path: bytes, out: Any) -> int:
        # Slang makes no blob of nothing.
        return _NOT_FOUND if (data := self._contents(path)) is None else _give(data or b"\n", out)

    def _unique_identity(self, path: bytes, out: Any) -> int:
        return _give(posixpath.normpath(_simplified(path)), out)

    def _combined_path(self, kind: int, start: bytes, path: bytes, out: Any) -> int:
        folder = posixpath.dirname(start) if kind == _PATH_TYPE_FILE else start
        return _give(_simplified(posixpath.join(folder, path)), out)

    def _path_type(self, path: bytes, out: Any) -> int:
        out[0] = _PATH_TYPE_FILE
        return _NOT_FOUND if self._contents(path) is None else 0


def _simplified(path: bytes) -> bytes:
    """`..` stays as it is: past a symbolic link it does not undo the step before."""
    return os.fsencode(PurePosixPath(os.fsdecode(path).replace("\\", "/")))


def _give(data: bytes, out: Any) -> int:
    out[0] = _library().slang_createBlob(data, len(data))
    return 0
