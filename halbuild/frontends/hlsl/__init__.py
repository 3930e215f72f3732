"""HLSL, compiled by glslang to mean what it means to DXC.

glslang takes most HLSL and gets some of it wrong in silence. So the preprocessed source is split
into `tokens`, among which `program` finds the declarations and `expressions` the operands and
their types. `attributes` and `operations` respell what glslang would misread, or refuse it. In
glslang's output, `bindings` and `layout` then place the resources and their members as DXC does.

The reference is DXC's docs/SPIR-V.rst, and its source where that page is silent.
"""

from collections.abc import Callable
from dataclasses import replace

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends import shader
from halbuild.frontends.hlsl.attributes import respell_declarations
from halbuild.frontends.hlsl.bindings import with_bindings
from halbuild.frontends.hlsl.layout import BufferLayout
from halbuild.frontends.hlsl.operations import Respelling, with_dxc_instructions
from halbuild.frontends.hlsl.program import ShaderProgram, ShaderType
from halbuild.frontends.hlsl.tokens import DXC_HINT, Tokens
from halbuild.frontends.shader import Shader, as_module
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import CompilerFlag, Dialect, Source
from halbuild.spirv.binary import Binary

# HLSL is always optimised a little, which would drop an unused buffer from the layout. Its min and
# max return the operand that is not a NaN.
_ALWAYS: tuple[CompilerFlag, ...] = ("nan-clamp", "preserve-bindings")
_STAGES = {"PIXEL": 0, "VERTEX": 1, "GEOMETRY": 2, "HULL": 3, "DOMAIN": 4, "COMPUTE": 5}
_STAGES |= {"LIBRARY": 6, "MESH": 13, "AMPLIFICATION": 14}
_INVALID_OUTPUT = "compilation succeeded but failed to optimize: "


def read_hlsl(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    return _read(Shader(job, _as_for_dxc(source, dialect), dialect, debug_level), source)


def check_same_as_dxc(job: Job, source: Source, dialect: Dialect, *, short_circuits: bool) -> None:
    """Raises CompileError also for what a build takes, but may not give the kernel that DXC does.

    DXC `short_circuits` its operators from HLSL 2021 on.
    """
    compiler = Shader(job, _as_for_dxc(source, dialect), dialect, 1)
    _read(compiler, source, on_difference=_refuse, must_short_circuit=short_circuits)


def _refuse(difference: Diagnostic) -> None:
    raise CompileError.of([difference])


def _read(
    compiler: Shader,
    source: Source,
    *,
    on_difference: Callable[[Diagnostic], None] | None = None,
    must_short_circuit: bool = False,
) -> Module:
    # If the preprocessor fails, the compiler says why.
    tokens = Tokens(compiler.preprocessed() or b"", source.path, compiler.texts)
    program = ShaderProgram(tokens, source.entry_point or "main")
    respell_declarations(program, on_difference or compiler.warn)
    operations = Respelling(program, must_short_circuit=must_short_circuit)

    def compiled() -> tuple[Binary, dict[ShaderType, int]]:
        binary = Binary.parse(_compile(compiler, tokens.edited_text()))
        if not program.entry:  # To glslang this is only a warning, and the kernel is empty.
            raise CompileError(
                f"the source has no function '{source.entry_point or 'main'}'",
                hint="name the kernel with `entry_point`",
                about="entry_point source",
            )
        layout = BufferLayout(with_bindings(binary, program, source, compiler.warn), program)
        for warning in layout.warnings:
            compiler.warn(warning)
        return layout.binary(), layout.changed_strides

    binary, strides = compiled()
    if operations.correct_strides(strides):
        binary, _ = compiled()
    return as_module(with_dxc_instructions(binary).encode(), source)


def dump(job: Job, source: Source, dialect: Dialect, level: DebugLevel, module: Module) -> None:
    shader.dump(job, _as_for_dxc(source, dialect), dialect, level, module)


def _as_for_dxc(source: Source, dialect: Dialect) -> Source:
    """With DXC's macros, but for those by which a source asks for what glslang cannot do."""
    macros = {f"__SHADER_STAGE_{stage}": number for stage, number in _STAGES.items()}
    macros["__SHADER_TARGET_STAGE"] = _STAGES["COMPUTE"]
    macros["__spirv__"] = 1
    macros["__SPIRV_MAJOR_VERSION__"], macros["__SPIRV_MINOR_VERSION__"] = dialect.spirv
    defines = {name: str(value) for name, value in macros.items()} | dict(source.defines)
    flags = tuple(sorted({*source.flags, *_ALWAYS}))
    return replace(source, defines=tuple(defines.items()), flags=flags)


def _compile(compiler: Shader, text: bytes | None) -> bytes:
    try:
        return compiler.compile(text)
    except CompileError as error:
        first, *others = error.diagnostics
    if reason := first.message.partition(_INVALID_OUTPUT)[2]:
        message = f"glslang cannot translate this HLSL: {reason.splitlines()[0]}"
        raise CompileError.of([Diagnostic(message, hint=DXC_HINT, about="source")])
    raise CompileError.of([replace(first, hint=first.hint or DXC_HINT), *others])
