"""Slang to SPIR-V, in this process, through the C API of the library in the slangpy wheel."""

import ctypes
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_size_t, c_uint32, c_void_p
from functools import cache, partial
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
    """Slang stops before it makes code, and starts again only if the parameters call for that."""
    arguments = request.arguments
    with _compiled(request, (*arguments, "-no-codegen"), read) as (handle, succeeded):
        if succeeded and _PRESERVE in arguments and _takes_pointer_to_struct(handle):
            # Slang 2026.12 crashes if the first type that it writes is such a pointer. That needs
            # this option, with which it writes the parameters before anything else.
            arguments = tuple(word for word in arguments if word != _PRESERVE)
        elif not succeeded or not _needs_specialising(handle):
            return _result(handle, succeeded)
    with _compiled(request, arguments, read) as (handle, succeeded):
        return _result(handle, succeeded)


def preprocess_slang(request: SlangRequest, read: Reader) -> str:
    """The tokens of the source and its headers, on one line. Imported modules are not read."""
    output = _Writer()
    with _compiled(request, (*request.arguments, "-E"), read, output):
        return output.data.decode(errors="replace")


@contextmanager
def _compiled(
    request: SlangRequest, arguments: Sequence[str], read: Reader, output: "_Writer | None" = None
) -> Iterator[tuple[int, bool]]:
    """Slang's own request after it has run with these arguments, and whether it succeeded.

    Slang keeps the modules that it has loaded with the request, and not with the session. So
    nothing of one compilation outlives it, and an edited module is always read again.
    """
    library, files = _library(), _FileSystem(read)
    handle = library.spCreateCompileRequest(_session())
    try:
        words = (c_char_p * len(arguments))(*map(str.encode, arguments))
        status = library.spProcessCommandLineArguments(handle, words, len(words))
        library.spSetFileSystem(handle, files.pointer)
        if output:
            library.spSetWriter(handle, _STANDARD_OUTPUT, output.pointer)
        for name, value in request.defines:
            library.spAddPreprocessorDefine(handle, name.encode(), value.encode())
        for folder in request.include_dirs:
            library.spAddSearchPath(handle, os.fsencode(folder))
        # As in slangc. In HLSL, `__HLSL__` is 1 and the variable of a `for` outlives its loop.
        language = _LANGUAGE_HLSL if request.path.endswith(".hlsl") else _LANGUAGE_SLANG
        unit = library.spAddTranslationUnit(handle, language, None)
        library.spAddTranslationUnitSourceFile(handle, unit, os.fsencode(request.path))
        for name in request.entry_points:
            library.spAddEntryPoint(handle, unit, name.encode(), _STAGE_COMPUTE)
        succeeded = status >= 0 and library.spCompile(handle) >= 0
        if files.raised:
            raise files.raised[0]
        yield handle, succeeded
    finally:
        library.spDestroyCompileRequest(handle)


_PRESERVE = "-preserve-params"
_POINTER_TO_STRUCT = re.compile(
    rb'"kind": "pointer",\s*"valueType": "(?!(u?int(\d+_t)?|half|float|double|vector)")'
)
_LANGUAGE_SLANG, _LANGUAGE_HLSL, _STAGE_COMPUTE, _STANDARD_OUTPUT = 1, 2, 6, 1
# Places in the method tables of ISlangUnknown, ISlangBlob and IComponentType.
_RELEASE, _BUFFER_POINTER, _BUFFER_SIZE, _OPEN_PARAMETERS, _TARGET_CODE = 2, 3, 4, 5, 14
_PATH_TYPE_FILE = 1
_NOT_IMPLEMENTED, _NO_INTERFACE, _NOT_FOUND = 0x80004001, 0x80004002, 0x82000005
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
            "spCompileRequest_getProgramWithEntryPoints": (c_int32, handle, _Out),
            "spCreateCompileRequest": (handle, handle),
            "spCreateSession": (handle, c_char_p),
            "spDestroyCompileRequest": (None, handle),
            "spGetDiagnosticOutput": (c_char_p, handle),
            "spGetReflection": (handle, handle),
            "spProcessCommandLineArguments": (c_int32, handle, POINTER(c_char_p), c_int),
            "spReflection_getEntryPointByIndex": (handle, handle, c_size_t),
            "spReflection_getEntryPointCount": (c_size_t, handle),
            "spReflection_ToJson": (c_int32, handle, handle, _Out),
            "spReflectionEntryPoint_getComputeWaveSize": (None, handle, POINTER(c_size_t)),
            "spReflectionEntryPoint_getName": (c_char_p, handle),
            "spSetFileSystem": (None, handle, c_void_p),
            "spSetWriter": (None, handle, c_int, c_void_p),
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


def _takes_pointer_to_struct(request: int) -> bool:
    library, blob = _library(), c_void_p()
    library.spReflection_ToJson(library.spGetReflection(request), None, ctypes.byref(blob))
    return bool(_POINTER_TO_STRUCT.search(_taken(blob)))


def _needs_specialising(request: int) -> bool:
    """Whether a parameter is generic or an interface. `-no-codegen` skips the step for those."""
    with _program(request) as program:
        return bool(_method(program, _OPEN_PARAMETERS, c_size_t)())


def _result(request: int, succeeded: bool) -> SlangResult:
    """The code is made now, if it has not been yet."""
    code, later_log = c_void_p(), c_void_p()
    if succeeded:
        with _program(request) as program:
            target_code = _method(program, _TARGET_CODE, c_int32, c_size_t, _Out, _Out)
            target_code(0, ctypes.byref(code), ctypes.byref(later_log))
    log = (_library().spGetDiagnosticOutput(request) + _taken(later_log)).decode(errors="replace")
    return SlangResult(_taken(code) or None, log, dict(_wave_sizes(request)) if code else {})


@contextmanager
def _program(request: int) -> Iterator[c_void_p]:
    """The IComponentType of the source with its entry points."""
    program = c_void_p()
    _library().spCompileRequest_getProgramWithEntryPoints(request, ctypes.byref(program))
    try:
        yield program
    finally:
        _method(program, _RELEASE, c_uint32)()


def _method(instance: c_void_p, index: int, result: Any, *arguments: Any) -> Callable[..., Any]:
    address = ctypes.cast(instance, POINTER(_Out))[0][index]
    return partial(CFUNCTYPE(result, c_void_p, *arguments)(address), instance)


def _taken(blob: c_void_p) -> bytes:
    """The contents of an ISlangBlob, which is then released. A null pointer has none."""
    if not blob:
        return b""
    start, size = _method(blob, _BUFFER_POINTER, c_void_p), _method(blob, _BUFFER_SIZE, c_size_t)
    data = ctypes.string_at(start(), size())
    _method(blob, _RELEASE, c_uint32)()
    return data


class _ComObject:
    """An ISlangUnknown whose methods are in Python. It must outlive the request that has it."""

    def __init__(self, interfaces: Sequence[int], *methods: tuple[Any, ...]) -> None:
        """`interfaces` has the first field of each id. The methods are in the order of slang.h,
        each with its result's type and then those of its arguments."""
        self._interfaces = (0, *interfaces)
        self.raised: list[BaseException] = []
        """ctypes would print and drop these exceptions."""
        self._callbacks = [
            self._callback(self._query_interface, c_uint32, POINTER(c_uint32), _Out),
            self._callback(lambda: 1, c_uint32),  # addRef
            self._callback(lambda: 1, c_uint32),  # release
            *(self._callback(*method) for method in methods),
        ]
        addresses = [ctypes.cast(each, c_void_p) for each in self._callbacks]
        self._table = (c_void_p * len(addresses))(*addresses)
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
        return self.pointer if interface[0] in self._interfaces else None

    def _query_interface(self, interface: Any, out: Any) -> int:
        out[0] = self._cast_as(interface)
        return 0 if out[0] else _NO_INTERFACE


class _Writer(_ComObject):
    """An ISlangWriter, of which the preprocessor calls only `write`."""

    def __init__(self) -> None:
        self.data = b""
        super().__init__(
            (0xEC457F0E,),
            (lambda _size: None, c_void_p, c_size_t),  # beginAppendBuffer
            (lambda *_: _NOT_IMPLEMENTED, c_uint32, c_void_p, c_size_t),  # endAppendBuffer
            (self._write, c_uint32, c_void_p, c_size_t),
            (lambda: None, None),  # flush
            (lambda: 0, ctypes.c_bool),  # isConsole
            (lambda _mode: 0, c_uint32, c_int),  # setMode
        )

    def _write(self, start: int, size: int) -> int:
        self.data += ctypes.string_at(start, size)
        return 0


class _FileSystem(_ComObject):
    """An ISlangFileSystemExt, so that Slang opens no file itself and learns no absolute path."""

    def __init__(self, read: Reader) -> None:
        self._read = cache(read)
        status, text = c_uint32, c_char_p
        super().__init__(
            (0x87EDE0E1, 0x003A09FC, 0x5FB632D2),  # ISlangCastable, ISlangFileSystem and this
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
