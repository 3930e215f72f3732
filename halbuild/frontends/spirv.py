"""SPIR-V that some other tool has made, as a binary or as assembly."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from halbuild.errors import CompileError, Location
from halbuild.frontends.files import read_bytes, read_text
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Interface, Module
from halbuild.model.source import Dialect, Source
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Decoration, Op
from halbuild.spirv.grammar import capability_name
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import with_one_default_per_id
from halbuild.toolchain import spirv_tools

_VERSION_COMMENT = re.compile(rb"^; Version: (1)\.([0-6])\s*$", re.MULTILINE)


@contextmanager
def taken_as_valid(code: bytes) -> Iterator[None]:
    """Validating takes as long as compiling, so a compiler's output is first read on trust.

    If that trips a reader, the user is told which rule the module breaks.
    """
    try:
        yield
    except CompileError:
        raise
    except RecursionError:
        raise CompileError("the module's constants nest too deeply", about="source") from None
    except Exception:
        if violation := spirv_tools.violation(code, Dialect(), any_bit_width=True):
            message = f"the kernel breaks a rule of Vulkan: {violation}"
            raise CompileError(message, about="source") from None
        raise


def violation_beyond_rounding(
    code: bytes, dialect: Dialect, *, any_bit_width: bool = False
) -> str | None:
    """Vulkan has FPRoundingMode only for stores of halves, and only to nearest or toward zero.
    Lowered code has no such limit, and `vulkan-spirv` validates its own output."""
    violation = spirv_tools.violation(code, dialect, any_bit_width=any_bit_width)
    if not (violation and "FPRoundingMode" in violation):
        return violation
    binary, rounding = Binary.parse(code), (Op.Decorate, (Decoration.FPRoundingMode,))
    kept = (each for each in binary.declarations if (each[0], each[1][1:2]) != rounding)
    code = binary.with_declarations(kept).encode()
    return spirv_tools.violation(code, dialect, any_bit_width=any_bit_width)


def reflected(code: bytes) -> Module:
    with taken_as_valid(code):
        original = Binary.parse(code)
        reflection = Reflection(binary := with_one_default_per_id(original))
        requires = sorted(set(map(capability_name, reflection.module.capabilities)))
        interface = Interface("spirv", reflection.entry_points(), requires=tuple(requires))
    return Module(code if binary is original else binary.encode(), interface)


def read_binary(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    return _checked(job, source, dialect, read_bytes(job, source.path))


def read_assembly(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    """Assembly has no version but in the disassembler's comment, and the rules differ by version.

    Without that comment it gets the newest that the target takes and whose rules it keeps.
    """
    text = read_text(job, source.path)
    stated = _VERSION_COMMENT.search(text)
    newest = int(stated[2]) if stated else dialect.spirv[1]

    def assembled(minor: int) -> bytes:
        return spirv_tools.assemble(text, source.path, replace(dialect, spirv=(1, minor)))

    code = assembled(newest)
    if not stated and spirv_tools.violation(code, dialect):
        with suppress(CompileError):  # The text uses something that this version does not have yet.
            older = map(assembled, reversed(range(newest)))
            code = next((each for each in older if not spirv_tools.violation(each, dialect)), code)
    return _checked(job, source, dialect, code)


def _checked(job: Job, source: Source, dialect: Dialect, code: bytes) -> Module:
    version = Binary.parse(code).version
    if version > dialect.spirv:
        raise CompileError(
            "the module is SPIR-V {}.{}, and the target '{}' takes {}.{} at most".format(
                *version, job.target, *dialect.spirv
            ),
            Location(source.path),
            hint="give the target a newer `env`, or leave it out with `targets`",
        )
    if violation := violation_beyond_rounding(code, dialect):
        raise CompileError(f"invalid SPIR-V: {violation}", Location(source.path))
    module = reflected(code)
    job.dump("spvasm", lambda: spirv_tools.disassemble(module.code))
    return module
