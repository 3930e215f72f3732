"""From a bucket's object files to one freestanding shared library."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from halbuild.backends.llvm_cpu import checker, elf, ir_text
from halbuild.backends.llvm_cpu.linkers import linker_for
from halbuild.backends.llvm_cpu.options import machine_of
from halbuild.backends.llvm_cpu.systems import architecture_of, system_of
from halbuild.backends.symbols import HASH_DIGITS, symbol_name
from halbuild.frontends.files import read_bytes
from halbuild.model.action import Digest, Workspace
from halbuild.model.bucket import Bucket, Part
from halbuild.model.checks import CHECKED, CHECKS_SUFFIX, KERNEL_SUFFIX
from halbuild.model.library import DebugLevel, Optimize
from halbuild.model.module import Interface
from halbuild.toolchain import llvm

_SUPPORT = Path(__file__).with_name("support")
_POOL = ("serve", "timer", "run", "run_interruptibly", "zero")
"""pool.c defines `halbuild_pool_<each>`."""
_SHADER = re.compile(rf"kernel\d+_[0-9a-f]{{{HASH_DIGITS}}}")
_PARAMETERS = "ptr %dispatch, i32 %x, i32 %y, i32 %z"


def with_exports(job: Workspace, bucket: Bucket) -> Bucket:
    """Add the public symbols, `<module>_<export>`, and the code that every library has.

    An object's own symbols are named by hash, so that renaming an executable compiles nothing.
    """
    parts, declarations, definitions = [], {}, []
    readable: dict[str, str] = {}
    for part in bucket.parts:
        entry_points = []
        for export, entry in zip(part.exports, part.interface.entry_points, strict=True):
            public, own = symbol_name(bucket.module, export), ir_text.symbol(entry.name)
            if CHECKED in part.interface.requires:  # So that no C program calls it by mistake.
                public += KERNEL_SUFFIX
                declarations[own + CHECKS_SUFFIX], text = checker.exported_checks(
                    entry.name, public
                )
                definitions.append(text)
            entry_points.append(replace(entry, name=public))
            if _SHADER.fullmatch(entry.name):
                readable.setdefault(entry.name, f"{public}$body")
            if entry.name != public:
                declarations[own] = f"{ir_text.kernel_declaration(entry.name)}\n"
                definitions.append(
                    f"define void {ir_text.symbol(public)}({_PARAMETERS}) nounwind {{\n"
                    f"  musttail call void {own}({_PARAMETERS})\n  ret void\n}}\n"
                )
        interface = replace(part.interface, entry_points=tuple(entry_points))
        parts.append(replace(part, interface=interface))
    exports = "".join([*declarations.values(), *definitions])
    job.dump("ll", lambda: exports)
    machine = machine_of(bucket.parts[0].interface)
    added = {"exports": exports} | _support(machine.triple)
    for name, text in added.items():
        interface = Interface("object", attributes=readable if name == "exports" else {})
        # The exports are only jumps, and optimising thousands of them would slow every edit.
        code = compiled(job, text, machine, "none" if name == "exports" else "performance")
        parts.append(Part(name, code, interface, exports=()))
    if any(CHECKED in part.interface.requires for part in bucket.parts):
        parts.append(checker.checker_part(job, machine))
    return replace(bucket, parts=tuple(parts))


def _support(triple: str) -> dict[str, str]:
    """The IR of the thread pool, and of what LLVM expects of a C library and of compiler-rt."""
    architecture, object_format = architecture_of(triple), system_of(triple).object_format
    paths = [*sorted(_SUPPORT.glob("*.ll")), _SUPPORT / architecture / "float_mode.ll"]
    texts = {path.stem: path.read_text() for path in paths}
    if object_format == "COFF":
        # COFF's weak definitions are aliases, which not every linker resolves alike.
        texts = {name: text.replace("define weak ", "define ") for name, text in texts.items()}
        texts["windows"] = (_SUPPORT / "windows" / f"{architecture}.ll").read_text()
    elif object_format == "Mach-O":
        texts["fills"] = (_SUPPORT / "apple" / "fills.ll").read_text()
        if architecture == "x86_64":  # There, the functions that convert halves pass their bits.
            texts["floats"] = re.sub(r"\bhalf\b", "i16", texts["floats"])
    return texts


def triple_of(bucket: Bucket) -> str:
    return machine_of(bucket.parts[0].interface).triple


def readable_names(bucket: Bucket, debug_level: DebugLevel) -> Mapping[str, str]:
    """Name each shader's code after its first export, since a profiler shows that name.

    A public symbol is only a jump to the code. The part with the jumps has the names.
    """
    jumps = next(part for part in bucket.parts if part.name == "exports" and not part.exports)
    return jumps.interface.attributes if debug_level else {}


def objects(job: Workspace, bucket: Bucket) -> dict[str, bytes]:
    """The linker's inputs, under names that will mean something in its errors."""
    names: dict[Digest, str] = {}  # Equal executables share one object.
    for part in bucket.parts:
        names.setdefault(part.code, part.name)
    inputs = [(name, job.load(code)) for code, name in names.items()]
    for path in dict.fromkeys(path for part in bucket.parts for path in part.objects):
        inputs.append((os.path.basename(path), read_bytes(job, path)))
    return {f"{symbol_name(name)[:200]}.{n}": code for n, (name, code) in enumerate(inputs)}


def shared_library(job: Workspace, bucket: Bucket, path: str, debug_level: DebugLevel) -> bytes:
    """The library that is to be written to `path`."""
    exports = [entry.name for _, entry in bucket.exports()]
    exports += (f"halbuild_pool_{name}" for name in _POOL)
    linker, name = linker_for(triple_of(bucket)), os.path.basename(path)
    code = linker.shared(objects(job, bucket), exports, name, debug_level)
    is_named = debug_level and code.startswith(elf.MAGIC)
    return elf.with_names(code, readable_names(bucket, debug_level)) if is_named else code


def compiled(
    job: Workspace, text: str, machine: llvm.Machine, goal: Optimize = "performance"
) -> Digest:
    def compile() -> bytes:
        module = llvm.parse(text)
        llvm.retarget(module, machine)
        return llvm.object_code(module, machine, goal)

    return job.store(job.memoize(("object", text, machine, goal), compile))
