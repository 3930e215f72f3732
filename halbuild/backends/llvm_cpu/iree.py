"""IREE's embedded ELF: a library that IREE's own loader maps, and asks for a table of exports.

The structs are version 6 of runtime/src/iree/hal/local/executable_library.h in IREE's source.
"""

import math
from collections.abc import Iterator

from halbuild.backends.llvm_cpu import ir_text, library
from halbuild.backends.llvm_cpu.linkers import ElfLinker
from halbuild.backends.llvm_cpu.options import machine_of
from halbuild.backends.llvm_cpu.systems import system_of
from halbuild.errors import CompileError
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket
from halbuild.model.layout import Layout
from halbuild.model.library import DebugLevel
from halbuild.model.module import EntryPoint

_VERSION = 6
_MAX_COUNT = 64
"""IREE allows this many bindings, and this many words of constants."""
_PAGE_BYTES = 4096
_STACK_BYTES = 32 << 10
"""IREE guarantees a kernel this much stack. Its workers have 128 KB in all."""
_SPILL_BYTES = 128 << 10
"""Room for the registers that LLVM spills, which no estimate includes."""
_FLAGS = ("-static", "--hash-style=sysv", "-z", "now", "--discard-all")

_COMMON = f"""
%header = type {{ i32, ptr, i32, i32 }}
%attributes = type {{ i64, i16, i8, i8, i32, i32, i16, i16, [5 x i64] }}
%imports = type {{ i32, ptr }}
%exports = type {{ i32, ptr, ptr, ptr, ptr, ptr, [4 x ptr] }}
%library = type {{ ptr, %imports, %exports, {{ i32 }}, {{ i32, ptr }} }}

%state = type {{
  i32, i32, i16, ; 0 the workgroup size
  i16,           ; 3 how many constants
  i32, i32, i16, ; 4 the workgroup count
  i8, i8,        ; 7 the most workgroups at once, and how many bindings
  ptr, ptr, ptr  ; 9 constants, bindings, their lengths
}}
%workgroup = type {{
  i32, i32, i16, ; 0 its id
  i16, i32,      ; 3 reserved, and the processor
  ptr, i32       ; 5 local memory, and its size
}}
%dispatch = type {{ ptr, ptr, ptr, i32, i32, i32 }}

define ptr @iree_hal_executable_library_query(i32 %newest, ptr %environment) nounwind {{
  %known = icmp uge i32 %newest, {_VERSION}
  %library = select i1 %known, ptr @library, ptr null
  ret ptr %library
}}

declare hidden i64 @halbuild.float_mode.reset()
declare hidden void @halbuild.float_mode.restore(i64)

define internal void @run(ptr %kernel, ptr %from, ptr %group) noinline nounwind {{
  %state = load %state, ptr %from
  %constants = extractvalue %state %state, 9
  %bindings = extractvalue %state %state, 10
  %lengths = extractvalue %state %state, 11
  %count.x = extractvalue %state %state, 4
  %count.y = extractvalue %state %state, 5
  %count.z.short = extractvalue %state %state, 6
  %count.z = zext i16 %count.z.short to i32
  %d0 = insertvalue %dispatch poison, ptr %bindings, 0
  %d1 = insertvalue %dispatch %d0, ptr %lengths, 1
  %d2 = insertvalue %dispatch %d1, ptr %constants, 2
  %d3 = insertvalue %dispatch %d2, i32 %count.x, 3
  %d4 = insertvalue %dispatch %d3, i32 %count.y, 4
  %d5 = insertvalue %dispatch %d4, i32 %count.z, 5
  %dispatch = alloca %dispatch
  store %dispatch %d5, ptr %dispatch
  %workgroup = load %workgroup, ptr %group
  %x = extractvalue %workgroup %workgroup, 0
  %y = extractvalue %workgroup %workgroup, 1
  %z.short = extractvalue %workgroup %workgroup, 2
  %z = zext i16 %z.short to i32
  %float_mode = call i64 @halbuild.float_mode.reset() ; IREE's threads flush denormals.
  call void %kernel(ptr %dispatch, i32 %x, i32 %y, i32 %z)
  call void @halbuild.float_mode.restore(i64 %float_mode)
  ret void
}}

; Makes the workgroup's local memory the stack, for as long as the kernel runs.
define internal void @run.roomy(ptr %kernel, ptr %from, ptr %group) noinline nounwind {{
  %workgroup = load %workgroup, ptr %group
  %memory = extractvalue %workgroup %workgroup, 5
  %size = extractvalue %workgroup %workgroup, 6
  %end = getelementptr i8, ptr %memory, i32 %size
  %top = call ptr @llvm.ptrmask(ptr %end, i64 -16)
  %own = call ptr @llvm.stacksave()
  call void @llvm.stackrestore(ptr %top)
  call void @run(ptr %kernel, ptr %from, ptr %group)
  call void @llvm.stackrestore(ptr %own)
  ret void
}}
"""


def embedded_elf(job: Workspace, bucket: Bucket, debug_level: DebugLevel) -> bytes:
    table, machine = "\n".join(_table(bucket)), machine_of(bucket.parts[0].interface)
    if (system := system_of(machine.triple)).object_format != "ELF":
        raise CompileError(
            f"the format `iree` is ELF, and code for {system.name} is {system.object_format}",
            hint="list it on a target with a Linux triple: IREE loads that on other systems too",
        )
    job.dump("iree.ll", lambda: table)
    objects = {"iree": job.load(library.compiled(job, table, machine))}
    linker = ElfLinker(machine.triple)
    return linker.shared_with(library.objects(job, bucket) | objects, _FLAGS, debug_level)


def _table(bucket: Bucket) -> Iterator[str]:
    """An export's ordinal is its place among the bucket's, by name."""
    exports, strings = sorted(bucket.exports()), ir_text.Strings()
    yield _COMMON
    for ordinal, (_, entry) in enumerate(exports):
        kernel, run = ir_text.symbol(entry.name), "@run.roomy" if _pages(entry) else "@run"
        yield ir_text.kernel_declaration(entry.name)
        yield f"define internal i32 @export.{ordinal}(ptr, ptr %state, ptr %group) nounwind {{"
        yield f"  call void {run}(ptr {kernel}, ptr %state, ptr %group)\n  ret i32 0\n}}"
    yield ir_text.array("@functions", "ptr", [f"@export.{n}" for n in range(len(exports))])
    yield ir_text.array("@attributes", "%attributes", [_attributes(*each) for each in exports])
    yield ir_text.array("@names", "ptr", [strings.symbol(name) for name, _ in exports])
    title = strings.symbol(f"{bucket.module}_{bucket.name}")
    yield f"@header = private constant %header {{ i32 {_VERSION}, ptr {title}, i32 0, i32 0 }}"
    yield from strings.definitions()
    yield f"""@library = private constant %library {{
  ptr @header, %imports zeroinitializer,
  %exports {{ i32 {len(exports)}, ptr @functions, ptr @attributes, ptr null, ptr null, ptr @names,
    [4 x ptr] zeroinitializer }},
  {{ i32 }} zeroinitializer, {{ i32, ptr }} zeroinitializer }}"""


def _pages(entry: EntryPoint) -> int:
    """The pages of local memory that a kernel needs, if it is too large for IREE's stack."""
    if entry.stack_bytes <= _STACK_BYTES:
        return 0
    return math.ceil((entry.stack_bytes + _SPILL_BYTES) / _PAGE_BYTES)


def excess(entry: EntryPoint) -> str:
    """What a kernel has that IREE does not take, or nothing."""
    layout = entry.layout or Layout()
    for binding in layout.bindings:
        if binding.is_open or not binding.is_buffer:
            kind = "descriptor array with no size" if binding.is_open else binding.type
            return f"a {kind} at {binding}, and IREE binds only buffers"
    constants, bindings = layout.constant_count, len(layout.descriptors)
    for count, what in (constants, "words of push constants"), (bindings, "bindings"):
        if count > _MAX_COUNT:
            return f"{count} {what}, and IREE takes at most {_MAX_COUNT}"
    return ""


def _attributes(name: str, entry: EntryPoint) -> str:
    if problem := excess(entry):
        hint = "leave it out of the targets that list `iree`"
        raise CompileError(f"'{name}' has {problem}", hint=hint)
    layout, (x, y, z) = entry.layout or Layout(), entry.workgroup_size
    constants, bindings = layout.constant_count, len(layout.descriptors)
    return (
        f"{{ i64 0, i16 {_pages(entry)}, i8 {constants}, i8 {bindings}, "
        f"i32 {x}, i32 {y}, i16 {z}, i16 0, [5 x i64] zeroinitializer }}"
    )
