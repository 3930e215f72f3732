"""Assembling, disassembling, validating and optimising SPIR-V through SPIRV-Tools' C API."""

import ctypes
import subprocess
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any

from halbuild.errors import CompileError, Location
from halbuild.host.libraries import is_library, load_library
from halbuild.model.source import Dialect
from halbuild.toolchain.tools import SHADERC


class _Span(ctypes.Structure):
    """`spv_binary_t` or `spv_text_t`."""

    _fields_ = (("data", c_void_p), ("length", c_size_t))


class _Diagnostic(ctypes.Structure):
    _fields_ = (("line", c_size_t), ("column", c_size_t), ("index", c_size_t), ("text", c_char_p))


_SpanOut = POINTER(POINTER(_Span))
_DiagnosticOut = POINTER(POINTER(_Diagnostic))
_MessageFunction = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p, c_char_p)

_INDENT, _FRIENDLY_NAMES = 1 << 3, 1 << 6
_ANY_VERSION = "spv1.6"


def assemble(text: bytes, path: str, dialect: Dialect) -> bytes:
    library, binary, diagnostic = _library(), POINTER(_Span)(), POINTER(_Diagnostic)()
    context = _context("spv{}.{}".format(*dialect.spirv))
    if library.spvTextToBinary(context, text, len(text), byref(binary), byref(diagnostic)):
        where = Location(path, diagnostic.contents.line + 1, diagnostic.contents.column + 1)
        raise CompileError(_take_message(diagnostic), where)
    return _take_binary(binary)


def disassemble(code: bytes) -> str:
    library, text, diagnostic = _library(), POINTER(_Span)(), POINTER(_Diagnostic)()
    style = _INDENT | _FRIENDLY_NAMES
    context = _context(_ANY_VERSION)
    if library.spvBinaryToText(
        context, code, len(code) // 4, style, byref(text), byref(diagnostic)
    ):
        raise CompileError(f"invalid SPIR-V: {_take_message(diagnostic)}", about="source")
    listing = ctypes.string_at(text.contents.data, text.contents.length)
    library.spvTextDestroy(text)
    return listing.decode(errors="replace")


def violation(
    code: bytes, dialect: Dialect, *, scalar_layout: bool = True, any_bit_width: bool = False
) -> str | None:
    """The first of Vulkan's rules that a module breaks, or None if it is valid.

    `any_bit_width` allows bit counts and bit fields of other widths than 32, as maintenance9 does.
    """
    looser = ["ScalarBlockLayout", "WorkgroupScalarBlockLayout"] * scalar_layout
    looser += ["AllowVulkan32BitBitwise"] * any_bit_width
    # Naming ids costs a pass over the module, so do it only for a module that is known to be bad.
    return _validate(code, dialect, looser, False) and _validate(code, dialect, looser, True)


def is_valid(code: bytes, dialect: Dialect, layouts: Sequence[str]) -> bool:
    """`layouts` are the looser rules for blocks that the module may keep, by their options."""
    return _validate(code, dialect, layouts, False) is None


def _validate(code: bytes, dialect: Dialect, looser: Sequence[str], named: bool) -> str | None:
    library, diagnostic = _library(), POINTER(_Diagnostic)()
    options = library.spvValidatorOptionsCreate()
    for rule in looser:
        getattr(library, f"spvValidatorOptionsSet{rule}")(options, True)
    library.spvValidatorOptionsSetFriendlyNames(options, named)
    binary = _Span(ctypes.cast(c_char_p(code), c_void_p), len(code) // 4)
    context = _context(_environment(dialect))
    failed = library.spvValidateWithOptions(context, options, byref(binary), byref(diagnostic))
    library.spvValidatorOptionsDestroy(options)
    return _take_message(diagnostic) if failed else None


def optimize(
    code: bytes, dialect: Dialect, passes: Sequence[str], *, preserve_bindings: bool = False
) -> bytes:
    """Run passes, named by spirv-opt's flags. Validating before or after is up to the caller."""
    if library := _optimizer():
        return _optimize_in_process(library, code, dialect, passes, preserve_bindings)
    options = [f"--target-env={_environment(dialect)}", "--skip-validation"]
    options += ["--preserve-bindings"] * preserve_bindings
    command = [str(SHADERC.files()[2]), *options, *passes, "-", "-o", "-"]
    done = subprocess.run(command, input=code, capture_output=True)
    if done.returncode or not done.stdout:
        raise _optimizer_failed(done.stderr)
    return done.stdout


def _optimize_in_process(
    opt: ctypes.CDLL, code: bytes, dialect: Dialect, passes: Sequence[str], preserve_bindings: bool
) -> bytes:
    library, binary = _library(), POINTER(_Span)()
    messages: list[bytes] = []
    on_message = _MessageFunction(lambda _level, _source, _position, text: messages.append(text))
    optimizer = opt.spvOptimizerCreate(_environment_number(_environment(dialect)))
    options = library.spvOptimizerOptionsCreate()
    try:
        library.spvOptimizerOptionsSetRunValidator(options, False)
        library.spvOptimizerOptionsSetPreserveBindings(options, preserve_bindings)
        opt.spvOptimizerSetMessageConsumer(optimizer, on_message)
        for flag in passes:
            if not opt.spvOptimizerRegisterPassFromFlag(optimizer, flag.encode()):
                reason = b" ".join(messages).decode(errors="replace")
                hint = "`spirv-opt --help` lists the passes, among options that are not passes"
                message = f"spirv-opt has no pass '{flag}': {reason}"
                raise CompileError(message, hint=hint, about="optimize")
        if opt.spvOptimizerRun(optimizer, code, len(code) // 4, byref(binary), options):
            raise _optimizer_failed(b"\n".join(messages))
        return _take_binary(binary)
    finally:
        library.spvOptimizerOptionsDestroy(options)
        opt.spvOptimizerDestroy(optimizer)


def _optimizer_failed(log: bytes) -> CompileError:
    return CompileError(
        f"the SPIR-V optimiser failed: {log.decode(errors='replace').strip()}",
        hint="`optimize: none` skips it",
        about="optimize",
    )


def _environment(dialect: Dialect) -> str:
    if (dialect.vulkan, dialect.spirv) == ((1, 1), (1, 4)):
        return "vulkan1.1spv1.4"
    return "vulkan{}.{}".format(*dialect.vulkan)


def _environment_number(name: str) -> int:
    number = c_int()
    if not _library().spvParseTargetEnv(name.encode(), byref(number)):
        raise CompileError(f"this version of SPIRV-Tools does not know {name}")
    return number.value


@cache
def _context(environment: str) -> int:
    return int(_library().spvContextCreate(_environment_number(environment)))


def _take_binary(binary: Any) -> bytes:
    code = ctypes.string_at(binary.contents.data, binary.contents.length * 4)
    _library().spvBinaryDestroy(binary)
    return code


def _take_message(diagnostic: Any) -> str:
    text: bytes = diagnostic.contents.text if diagnostic else b"no reason given"
    _library().spvDiagnosticDestroy(diagnostic)
    return text.decode(errors="replace").strip()


@cache
def _library() -> ctypes.CDLL:
    handle = c_void_p
    return load_library(
        SHADERC.files()[1],
        {
            "spvBinaryDestroy": (None, handle),
            "spvBinaryToText": (c_int, handle, c_char_p, c_size_t, c_uint32, _SpanOut, handle),
            "spvContextCreate": (handle, c_int),
            "spvDiagnosticDestroy": (None, handle),
            "spvOptimizerOptionsCreate": (handle,),
            "spvOptimizerOptionsDestroy": (None, handle),
            "spvOptimizerOptionsSetPreserveBindings": (None, handle, c_bool),
            "spvOptimizerOptionsSetRunValidator": (None, handle, c_bool),
            "spvParseTargetEnv": (c_bool, c_char_p, POINTER(c_int)),
            "spvTextDestroy": (None, handle),
            "spvTextToBinary": (c_int, handle, c_char_p, c_size_t, _SpanOut, _DiagnosticOut),
            "spvValidateWithOptions": (c_int, handle, handle, POINTER(_Span), _DiagnosticOut),
            "spvValidatorOptionsCreate": (handle,),
            "spvValidatorOptionsDestroy": (None, handle),
            "spvValidatorOptionsSetAllowVulkan32BitBitwise": (None, handle, c_bool),
            "spvValidatorOptionsSetFriendlyNames": (None, handle, c_bool),
            "spvValidatorOptionsSetRelaxBlockLayout": (None, handle, c_bool),
            "spvValidatorOptionsSetScalarBlockLayout": (None, handle, c_bool),
            "spvValidatorOptionsSetUniformBufferStandardLayout": (None, handle, c_bool),
            "spvValidatorOptionsSetWorkgroupScalarBlockLayout": (None, handle, c_bool),
        },
    )


@cache
def _optimizer() -> ctypes.CDLL | None:
    """The optimiser's library, or None if the toolchain has only its program."""
    handle, path = c_void_p, SHADERC.files()[2]
    prototypes = {
        "spvOptimizerCreate": (handle, c_int),
        "spvOptimizerDestroy": (None, handle),
        "spvOptimizerRegisterPassFromFlag": (c_bool, handle, c_char_p),
        "spvOptimizerRun": (c_int, handle, c_char_p, c_size_t, _SpanOut, handle),
        "spvOptimizerSetMessageConsumer": (None, handle, _MessageFunction),
    }
    return load_library(path, prototypes) if is_library(path) else None
