"""The CPU emitter for checked kernels: the same code, with calls to llvm_cpu/support/checker.c.

All that touches memory goes through `_check_bytes`, which takes each lane's address. A new kind of
resource joins by giving its addresses to that, and its coordinates to `ops.CHECK_INDEX`.
"""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import msgspec

from halbuild.errors import UnsupportedError
from halbuild.lowering.analysis.intervals import lone_accesses
from halbuild.lowering.analysis.selections import selected_loads
from halbuild.lowering.emit.cpu import BINDINGS, CpuEmitter, CpuFunction
from halbuild.lowering.emit.cpu_addresses import Address
from halbuild.lowering.emit.debug_info import Emission
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.simd import Simd
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant
from halbuild.lowering.ir import (
    Body,
    If,
    Instruction,
    MemoryObject,
    ScalarKernel,
    SourceLine,
    Value,
    deep_stack,
    has_barrier,
    ops,
)
from halbuild.lowering.ir.prune import live_values
from halbuild.model.checks import (
    BY_ADDRESS,
    CHECKS_SUFFIX,
    SITE_BITS,
    AccessMode,
    Checks,
    CheckSite,
    MemoryUse,
)
from halbuild.model.source import with_template_names

_SITE = struct.Struct("<4Ii3I2q")
_MEMORY_BYTES, _UNWATCHED_BYTES, _IS_DEFINED = 120, 32, 40
"""The layouts of checker.c's `Site` and `Memory`."""
_SCATTERED, _PATTERN, _CONTIGUOUS, _SINGLE = range(4)

_NOTICES = {
    ops.EXIT: "exit",
    ops.SUBGROUP_BARRIER: "subgroup_barrier",
    ops.WORKGROUP_FENCE: "workgroup_fence",
    ops.FENCE: "fence",
}
"""The operations of which the checker needs to know only which invocations ran them."""

_GANG = "ptr, i32, i64"
_DECLARATIONS = [
    "declare hidden zeroext i1 @halbuild_check_begin(ptr, i32, i32, i32, i32, i32) nounwind",
    "declare hidden zeroext i1 @halbuild_check_arrivals(ptr, i32) nounwind",
    "declare hidden zeroext i1 @halbuild_check_barrier(ptr) nounwind",
    f"declare hidden void @halbuild_check_arrive({_GANG}) nounwind",
    f"declare hidden zeroext i1 @halbuild_check_access({_GANG}, ptr, i64, ptr, ptr, ptr) nounwind",
    f"declare hidden void @halbuild_check_bad_index({_GANG}, i32, ptr, i32) cold nounwind",
    f"declare hidden void @halbuild_check_print({_GANG}, i32, ptr, i32, i32) nounwind",
    *(f"declare hidden void @halbuild_check_{n}({_GANG}) nounwind" for n in _NOTICES.values()),
]


@deep_stack()
def checked_cpu_function(
    kernel: ScalarKernel, symbol: str, simd: Simd, *, lines: bool
) -> CpuFunction:
    """The kernel must have been read for checking."""
    f = FunctionBuilder(symbol, kernel.where, Emission.DWARF if lines else None)
    return _CheckingEmitter(kernel, f, simd).emitted()


class _CheckingEmitter(CpuEmitter):
    def __init__(self, kernel: ScalarKernel, f: FunctionBuilder, simd: Simd) -> None:
        super().__init__(kernel, f, simd)
        self._slot_count = slots = len(kernel.layout.descriptors)
        self._shared = [memory for memory in kernel.memories() if memory.kind == "shared"]
        self._uses = dict.fromkeys(range(BY_ADDRESS, slots), MemoryUse())
        self._uses |= {n: MemoryUse(shared_bytes=m.size) for n, m in enumerate(self._shared, slots)}
        self._sites: dict[CheckSite, int] = {}
        self._tables: dict[bytes, Operand] = {}
        self._used = live_values(kernel.body, keep_loads=True)
        self._lone = lone_accesses(kernel.body)
        self._selected = selected_loads(kernel.body)
        self._has_barriers = bool(kernel.barriers())
        self._checker = self._from_dispatch("ptr", BINDINGS, slots)
        self._memories = f.load("ptr", 1, self._checker)
        self._stop = f.name("stop")
        most = max([len(each.operands) for each in kernel.instructions()], default=0)
        self._offsets = f.alloca(f"[{self._gang.lanes} x i64]", 8)
        self._values = f.alloca(f"[{most * self._gang.lanes} x i64]", 8)

    def emitted(self) -> CpuFunction:
        sizes = f"i32 {self._kernel.invocations}", f"i32 {self._kernel.subgroup_size}"
        self._stop_unless("begin", self._checker, "i32 %x", "i32 %y", "i32 %z", *sizes)
        function = super().emitted()
        by_address, *memories = self._uses.values()
        prints = any(each.op is ops.PRINT for each in self._kernel.instructions())
        in_squares = self._kernel.in_squares
        checks = Checks(tuple(self._sites), tuple(memories), by_address, prints, in_squares)
        text = self.f.table(msgspec.json.encode(checks, order="deterministic") + b"\0")
        getter = (
            f"define hidden ptr @{self.f.symbol}{CHECKS_SUFFIX}() nounwind {{ ret ptr {text} }}"
        )
        added = [self.f.globals[-1], getter, *_DECLARATIONS]
        return replace(function, text="\n".join([function.text, *added]))

    def kernel_body(self, body: Body) -> None:
        super().kernel_body(body)
        self.f.start(self._stop)
        self.f.do("ret void")

    def runs_else_first(self, branch: If) -> bool:
        """Invocations that return on one side must have done so before the other's barrier."""
        return has_barrier(branch.then)

    def instruction(self, instruction: Instruction) -> None:
        op = instruction.op
        if op is ops.EXIT and (self.mask is None or not self._has_barriers):
            return  # No barrier can follow for any other invocation.
        if op in _NOTICES:
            self.f.call_void(f"halbuild_check_{_NOTICES[op]}", *self._caller(self._lanes_here()))
        elif op is ops.BARRIER:
            self._barrier(instruction)
        elif op is ops.CHECK_INDEX:
            self._check_index(instruction)
        elif op is ops.CHECK:
            self._check(instruction)
        elif op is ops.PRINT:
            self._print(instruction)
        elif op.is_access and instruction.access.memory.kind in ("buffer", "address", "shared"):
            self._check_access(instruction)  # `CHECK_INDEX` is enough for the other memories.
        if not op.reports and op is not ops.BARRIER:
            super().instruction(instruction)

    def _barrier(self, instruction: Instruction) -> None:
        if may_diverge := self.mask is not None:
            self.f.call_void("halbuild_check_arrive", *self._caller(self._lanes_here()))
        if not self.alone:
            self.end_sweep()
        if may_diverge:
            self._stop_unless(
                "arrivals", self._checker, f"i32 {self._site(instruction, CheckSite())}"
            )
        self._stop_unless("barrier", self._checker)

    def _lanes_here(self) -> Operand:
        """Begin to run for each gang, even where one could act for all, and give its mask."""
        self.begin_region()
        return self.active()

    def _caller(self, mask: Operand) -> tuple[Operand, Operand, Operand]:
        return self._checker, self._first_index(), self.f.resized(self._gang.bits(mask), "i64")

    def _stop_unless(self, call: str, *arguments: object) -> None:
        self.f.continue_if(self.f.call("i1", 1, f"halbuild_check_{call}", *arguments), self._stop)

    def _site(self, instruction: Instruction, site: CheckSite) -> int:
        if where := instruction.where:
            site = replace(site, path=_file(where), line=where.line, calls=tuple(_calls(where)))
        if (number := self._sites.setdefault(site, len(self._sites))) >> SITE_BITS:
            message = f"a checked kernel may have {1 << SITE_BITS:,} different accesses"
            raise UnsupportedError(message, where.location if where else None, about="source")
        return number

    def _table(self, contents: bytes) -> Operand:
        if contents not in self._tables:
            self._tables[contents] = Operand("ptr", 1, self.f.table(contents))
        return self._tables[contents]

    def _in_memory(self, vectors: list[Operand]) -> Operand:
        for k, vector in enumerate(vectors):
            at = f"getelementptr {vector.element}, {self._values}, i32 {k * vector.lanes}"
            self.f.store(vector, self.f.let("ptr", 1, at), ", align 1")
        return self._values

    def _vectors(self, values: tuple[Value, ...]) -> list[Operand]:
        return [self.registers.vector(value) for value in values]

    def _check_index(self, instruction: Instruction) -> None:
        self._lanes_here()
        index, length = self._vectors(instruction.operands)
        self._check_below(instruction, index, length, CheckSite(instruction.note.text))

    def _check(self, instruction: Instruction) -> None:
        """A condition holds if 0 is an index into that many elements."""
        self._lanes_here()
        length = self.f.cast("zext", self.registers.vector(instruction.operands[0]), "i32")
        site = CheckSite(instruction.note.text, is_complaint=True)
        self._check_below(instruction, constant("i32", 0, length.lanes), length, site)

    def _check_below(
        self, instruction: Instruction, index: Operand, length: Operand, site: CheckSite
    ) -> None:
        f, active, lanes = self.f, self.active(), self._gang.lanes
        beyond = f.select(active, operation(f, ops.ICMP_UGE, index, length), self._no_lanes)
        bad, good = f.name("bad"), f.name("good")
        f.branch(self._gang.any(beyond), bad, good)
        f.start(bad)
        if index.element != "i64":
            index, length = f.cast("sext", index, "i64"), f.cast("zext", length, "i64")
        number = self._site(instruction, site)
        arguments = f"i32 {number}", self._in_memory([index, length]), f"i32 {lanes}"
        f.call_void("halbuild_check_bad_index", *self._caller(beyond), *arguments)
        f.jump(self._stop)
        f.start(good)

    def _print(self, instruction: Instruction) -> None:
        active, note = self._lanes_here(), instruction.note
        site = self._site(instruction, CheckSite(note.text, widths=note.widths))
        values = self._in_memory(self._vectors(instruction.operands))
        arguments = f"i32 {site}", values, f"i32 {self._gang.lanes}", f"i32 {len(note.widths)}"
        self.f.call_void("halbuild_check_print", *self._caller(active), *arguments)

    def _check_access(self, instruction: Instruction) -> None:
        self._lanes_here()
        op, access = instruction.op, instruction.access
        count = len(instruction.results or instruction.data)
        (whole,) = self._addresses.of(instruction, count)
        if op is ops.STORE:
            mode = AccessMode.ATOMIC_WRITE if access.is_atomic else AccessMode.WRITE
            mode = AccessMode.LONE_WRITE if instruction in self._lone else mode
            self._in_memory(self._vectors(instruction.data))
            self._check_bytes(instruction, whole, mode, needs_contents=False)
        elif op is ops.ATOMIC:
            needs = access.update is not ops.EXCHANGE or instruction.results[0] in self._used
            self._check_bytes(instruction, whole, AccessMode.ATOMIC_WRITE, needs_contents=needs)
        else:
            # `v.xy` loads all of `v`, and the rest may be unwritten, or another invocation's.
            used = [result in self._used for result in instruction.results]
            for is_used, run in groupby(range(count), used.__getitem__):
                first, *others = run
                base = self.f.offset_by(whole.base, first * whole.size)
                part = replace(whole, base=base, count=1 + len(others))
                mode = AccessMode.ATOMIC_READ if access.is_atomic else AccessMode.READ
                if not is_used or instruction in self._lone:
                    mode = AccessMode.LONE_READ
                self._check_bytes(instruction, part, mode, needs_contents=is_used)

    def _check_bytes(
        self, instruction: Instruction, address: Address, mode: AccessMode, *, needs_contents: bool
    ) -> None:
        f, access, lanes = self.f, address.access, self._gang.lanes
        memory, active = self._number_of(access.memory), self.active()
        if instruction in self._selected:
            condition, is_then = self._selected[instruction]
            sides = (active, self._no_lanes) if is_then else (self._no_lanes, active)
            active = f.select(self.registers.vector(condition), *sides)
        self._uses[memory] |= MemoryUse(frozenset([mode]), address.size)
        base = self._addresses.bases.get(access.memory, Operand("ptr", 1, "null"))
        if address.has_pattern:
            start, offsets = address.base, self._table(struct.pack(f"<{lanes}q", *address.offsets))
        else:
            start, offsets = Operand("ptr", 1, "null"), self._offsets
            f.store(f.cast("ptrtoint", address.pointers(f), "i64"), offsets, ", align 8")
        at = operation(f, ops.SUB, *(f.cast("ptrtoint", x, "i64") for x in (start, base)))
        name = access.name or access.memory.name
        number = self._site(
            instruction, CheckSite(name, mode, memory, access.offset, access.strides)
        )
        site = _SITE.pack(
            *(number, mode, _shape(address), lanes, memory, address.size, address.count),
            *(needs_contents, min(address.offsets), max(address.offsets)),
        )
        arguments = self._table(site), at, offsets, base, self._values
        done = f.name("checked")
        if needless := self._is_needless(instruction, address, mode, at):
            f.branch(needless, done, needed := f.name("check"))
            f.start(needed)
        self._stop_unless("access", *self._caller(active), *arguments)
        f.fall_through_to(done)

    def _is_needless(
        self, instruction: Instruction, address: Address, mode: AccessMode, at: Operand
    ) -> Operand | None:
        """A test that spares the commonest accesses their call."""
        f, memory = self.f, address.access.memory

        def field(offset: int) -> Operand:
            start = self._number_of(memory) * _MEMORY_BYTES
            return f.load("i64", 1, f.offset_by(self._memories, start + offset))

        if instruction in self._lone:  # Its indices were checked, and it is in no race.
            return operation(f, ops.ICMP_NE, field(_IS_DEFINED), constant("i64", 0))
        if memory.kind != "buffer" or mode is not AccessMode.READ or not address.has_pattern:
            return None
        # Only an idle lane can be below the start, since the indices were checked.
        beyond = constant("i64", max(address.offsets) + address.count * address.size)
        return operation(
            f, ops.ICMP_ULE, operation(f, ops.ADD, at, beyond), field(_UNWATCHED_BYTES)
        )

    def _number_of(self, memory: MemoryObject) -> int:
        if memory.kind == "shared":
            return self._slot_count + self._shared.index(memory)
        return memory.slot if memory.kind == "buffer" else BY_ADDRESS


def _shape(address: Address) -> int:
    if not address.has_pattern:
        return _SCATTERED
    each = address.size * address.count
    if address.offsets == tuple(range(0, each * len(address.offsets), each)):
        return _CONTIGUOUS
    return _SINGLE if address.is_single else _PATTERN


def _file(where: SourceLine) -> str:
    """The lines of a generator's output are not those of its source, so the name says so."""
    return with_template_names(where.path, " (generated)")


def _calls(where: SourceLine) -> Iterator[str]:
    while caller := where.function.called_at:
        yield f"{_file(caller)}:{caller.line}"
        where = caller
