"""From a bucket's object files to one freestanding shared library."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from halbuild.backends.llvm_cpu import elf, ir_text
from halbuild.backends.llvm_cpu.options import architecture_of, machine_of
from halbuild.backends.symbols import HASH_DIGITS, symbol_name
from halbuild.errors import CompileError
from halbuild.frontends.files import read_bytes
from halbuild.model.action import Digest, Workspace
from halbuild.model.bucket import Bucket, Part
from halbuild.model.library import DebugLevel
from halbuild.model.module import Interface
from halbuild.toolchain import lld, llvm

_SUPPORT = Path(__file__).with_name("support")
_FLAGS = ("-shared", "-Bsymbolic", "--no-undefined", "--gc-sections", "-z", "noexecstack")
_STRIP: dict[DebugLevel, tuple[str, ...]] = {0: ("--strip-all",), 1: ("--strip-debug",)}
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
    support = [
        *sorted(_SUPPORT.glob("*.ll")),
        _SUPPORT / architecture_of(machine.triple) / "float_mode.ll",
    ]
    added = {"exports": exports} | {path.stem: path.read_text() for path in support}
    for name, text in added.items():
        interface = Interface("object", attributes=readable if name == "exports" else {})
        parts.append(Part(name, compiled(job, text, machine), interface, exports=()))
    return replace(bucket, parts=tuple(parts))


def with_readable_names(code: bytes, bucket: Bucket, debug_level: DebugLevel) -> bytes:
    """Name each shader's code after its first export, since a profiler shows that name.

    A public symbol is only a jump to the code. The part with the jumps has the names.
    """
    if not debug_level:
        return code
    jumps = next(part for part in bucket.parts if part.name == "exports" and not part.exports)
    return elf.with_names(code, jumps.interface.attributes)


def objects(job: Workspace, bucket: Bucket) -> dict[str, bytes]:
    """The linker's inputs, under names that will mean something in its errors."""
    names: dict[Digest, str] = {}  # Equal executables share one object.
    for part in bucket.parts:
        names.setdefault(part.code, part.name)
    inputs = [(name, job.load(code)) for code, name in names.items()]
    for path in dict.fromkeys(path for part in bucket.parts for path in part.objects):
        inputs.append((os.path.basename(path), read_bytes(job, path)))
    return {f"{symbol_name(name)[:200]}.{n}": code for n, (name, code) in enumerate(inputs)}


def shared_library(
    files: Mapping[str, bytes], debug_level: DebugLevel, flags: Sequence[str] = ()
) -> bytes:
    try:
        return lld.link(files, [*_FLAGS, *flags, *_STRIP.get(debug_level, ())])
    except CompileError as error:
        (diagnostic,) = error.diagnostics
        if "undefined" not in diagnostic.message:
            raise
        hint = "CPU libraries link no libc or libm; define it in the kernel, or list its `objects`"
        raise CompileError.of([replace(diagnostic, hint=hint)]) from None


def compiled(job: Workspace, text: str, machine: llvm.Machine) -> Digest:
    def compile() -> bytes:
        module = llvm.parse(text)
        llvm.retarget(module, machine)
        return llvm.object_code(module, machine, "performance")

    return job.store(job.memoize(("object", text, machine), compile))
