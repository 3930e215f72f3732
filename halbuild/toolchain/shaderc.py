"""GLSL and HLSL to SPIR-V, in this process, through libshaderc's C API."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any

from msgspec import Struct, structs

from halbuild.host.libraries import load_library
from halbuild.model.source import CompilerFlag, Dialect
from halbuild.toolchain.narrow_constants import corrective_macros
from halbuild.toolchain.tools import SHADERC


class Options(Struct, frozen=True):
    dialect: Dialect
    hlsl: bool = False
    entry_point: str = "main"
    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[CompilerFlag, ...] = ()
    debug_info: bool = False


class Include(Struct, frozen=True):
    """A request to resolve `#include "name"`, or `<name>` if not `quoted`."""

    name: str
    quoted: bool
    includer: str
    depth: int


Resolver = Callable[[Include], tuple[str, bytes]]
"""Gives an include's path and text, or an empty path and the reason why there is none."""


class CompileResult(Struct, frozen=True):
    output: bytes | None
    """None if there were errors."""
    log: str


def preprocess(text: bytes, path: str, options: Options, resolve: Resolver) -> CompileResult:
    """Expand macros and includes. shaderc does so as for a vertex shader, whatever the stage."""
    return _run(_library().shaderc_compile_into_preprocessed_text, text, path, options, resolve)


def compile_shader(text: bytes, path: str, options: Options, resolve: Resolver) -> CompileResult:
    """Compile a compute shader, without optimising it."""
    compile_ = _library().shaderc_compile_into_spv
    first = _run(compile_, text, path, options, resolve)
    if options.hlsl or not (macros := corrective_macros(first.output or b"")):
        return first
    options = structs.replace(options, defines=(*options.defines, *macros))
    second = _run(compile_, text, path, options, resolve)
    if second.output or "no-warnings" in options.flags:
        return second if second.output else first
    # The macros take one argument, so they fail if the shader turns arithmetic on further down.
    if "warnings-as-errors" in options.flags:
        return CompileResult(None, f"{path}: error: {_UNCORRECTED}")
    return CompileResult(first.output, f"{first.log}{path}: warning: {_UNCORRECTED}")


class _Included(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("name_length", c_size_t),
        ("text", c_char_p),
        ("text_length", c_size_t),
        ("user_data", c_void_p),
    )


_ResolveFunction = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_int, c_char_p, c_size_t)
_ReleaseFunction = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
_RELEASE_NOTHING = _ReleaseFunction(lambda _user, _included: None)
_COMPUTE_SHADER = 2
_UNCORRECTED = (
    "glslang may miscompile a constant such as float16_t(3) here; write 3.0, or enable "
    "GL_EXT_shader_explicit_arithmetic_types at the top of the file"
)

# Flag -> the setter's name after `shaderc_compile_options_set_`, and its arguments.
_FLAGS: dict[CompilerFlag, tuple[str, *tuple[bool, ...]]] = {
    "auto-bind-uniforms": ("auto_bind_uniforms", True),
    "hlsl-16bit-types": ("hlsl_16bit_types", True),
    "hlsl-iomap": ("hlsl_io_mapping", True),
    "hlsl-offsets": ("hlsl_offsets", True),
    "nan-clamp": ("nan_clamp", True),
    "no-warnings": ("suppress_warnings",),
    "preserve-bindings": ("preserve_bindings", True),
    "warnings-as-errors": ("warnings_as_errors",),
}


@cache
def _library() -> ctypes.CDLL:
    handle = c_void_p
    compile_ = (handle, handle, c_char_p, c_size_t, c_int, c_char_p, c_char_p, handle)
    setters = {
        "add_macro_definition": (c_char_p, c_size_t, c_char_p, c_size_t),
        "release": (),
        "set_generate_debug_info": (),
        "set_include_callbacks": (_ResolveFunction, _ReleaseFunction, c_void_p),
        "set_source_language": (c_int,),
        "set_target_env": (c_int, c_uint32),
        "set_target_spirv": (c_int,),
        **{f"set_{name}": (c_bool,) * len(values) for name, *values in _FLAGS.values()},
    }
    return load_library(
        SHADERC.files()[0],
        {
            "shaderc_compiler_initialize": (handle,),
            "shaderc_compile_options_initialize": (handle,),
            "shaderc_compile_into_spv": compile_,
            "shaderc_compile_into_preprocessed_text": compile_,
            "shaderc_result_get_bytes": (c_void_p, handle),
            "shaderc_result_get_compilation_status": (c_int, handle),
            "shaderc_result_get_error_message": (c_char_p, handle),
            "shaderc_result_get_length": (c_size_t, handle),
            "shaderc_result_release": (None, handle),
            **{f"shaderc_compile_options_{n}": (None, handle, *a) for n, a in setters.items()},
        },
    )


@cache
def _compiler() -> int:
    """The process has one compiler, because glslang's built-ins take 100 ms to parse."""
    return int(_library().shaderc_compiler_initialize())


def _run(
    function: Any, text: bytes, path: str, options: Options, resolve: Resolver
) -> CompileResult:
    library = _library()
    included: list[_Included] = []  # These must outlive the call.
    raised: list[BaseException] = []  # ctypes would print and drop these exceptions.

    @_ResolveFunction  # type: ignore[untyped-decorator]
    def on_include(_user: int, name: bytes, kind: int, includer: bytes, depth: int) -> int:
        try:
            found, body = resolve(
                Include(os.fsdecode(name), not kind, os.fsdecode(includer), depth)
            )
        except BaseException as error:
            raised.append(error)
            found, body = "", b""
        encoded = os.fsencode(found)
        included.append(_Included(encoded, len(encoded), body, len(body)))
        return ctypes.addressof(included[-1])

    handle = _native_options(options)
    library.shaderc_compile_options_set_include_callbacks(
        handle, on_include, _RELEASE_NOTHING, None
    )
    names = os.fsencode(path), options.entry_point.encode()
    result = function(_compiler(), text, len(text), _COMPUTE_SHADER, *names, handle)
    try:
        if raised:
            raise raised[0]
        log = library.shaderc_result_get_error_message(result).decode(errors="replace")
        if library.shaderc_result_get_compilation_status(result):
            return CompileResult(None, log)
        length = library.shaderc_result_get_length(result)
        return CompileResult(
            ctypes.string_at(library.shaderc_result_get_bytes(result), length), log
        )
    finally:
        library.shaderc_result_release(result)
        library.shaderc_compile_options_release(handle)


def _native_options(options: Options) -> int:
    library = _library()
    handle: int = library.shaderc_compile_options_initialize()
    major, minor = options.dialect.vulkan
    library.shaderc_compile_options_set_target_env(handle, 0, major << 22 | minor << 12)
    major, minor = options.dialect.spirv
    library.shaderc_compile_options_set_target_spirv(handle, major << 16 | minor << 8)
    library.shaderc_compile_options_set_source_language(handle, options.hlsl)
    if options.debug_info:
        library.shaderc_compile_options_set_generate_debug_info(handle)
    for flag in _FLAGS.keys() & options.flags:
        setter, *values = _FLAGS[flag]
        getattr(library, f"shaderc_compile_options_set_{setter}")(handle, *values)
    for define in options.defines:
        name, value = map(str.encode, define)
        library.shaderc_compile_options_add_macro_definition(
            handle, name, len(name), value, len(value)
        )
    return handle
