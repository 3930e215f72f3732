"""The CPU emitter. A workgroup is one call, which loops over its gangs between barriers."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from halbuild.lowering.analysis.divergence import Uniformity, collective_constructs
from halbuild.lowering.analysis.guesses import Guesses
from halbuild.lowering.analysis.loops import InterleavedLoop, loops_to_interleave
from halbuild.lowering.analysis.shapes import Shapes
from halbuild.lowering.analysis.unrolling import loops_to_unroll
from halbuild.lowering.emit.cpu_addresses import LONGEST_SPAN, Addresses
from halbuild.lowering.emit.cpu_matrices import CpuMatrices
from halbuild.lowering.emit.cpu_memory import Accesses
from halbuild.lowering.emit.debug_info import Emission
from halbuild.lowering.emit.flow import MaskedFlow
from halbuild.lowering.emit.operations import folded, operation
from halbuild.lowering.emit.registers import ValueForms
from halbuild.lowering.emit.report import vectorisation_report
from halbuild.lowering.emit.simd import Gang, Simd
from halbuild.lowering.emit.text import (
    INVARIANT,
    FunctionBuilder,
    Lines,
    Operand,
    Unrolling,
    constant,
    numbers,
)
from halbuild.lowering.ir import (
    WIDTHS,
    Block,
    Body,
    Construct,
    Fold,
    Instruction,
    Loop,
    MatrixAccess,
    MemoryObject,
    Operation,
    Product,
    ScalarKernel,
    Statement,
    Value,
    deep_stack,
    ops,
)

STACK_PROBES = '"probe-stack"="inline-asm"'
"""A kernel's attribute, by which a frame that is too large cannot jump over the guard page."""
_PARAMETERS = "ptr noalias readonly %dispatch, i32 %x, i32 %y, i32 %z"
BINDINGS, _BINDING_BYTES, _CONSTANTS, _WORKGROUP_COUNT = 0, 8, 16, 24  # in halbuild_dispatch
_MAX_RECOMPUTATION_DEPTH = 8
_UNROLLED_SIZE = 300


@dataclass(frozen=True)
class CpuFunction:
    text: str
    stack_bytes: int
    """The stack taken by shared memory, private arrays and values that live across barriers."""
    report: Callable[[], str]


@deep_stack()
def cpu_function(
    kernel: ScalarKernel, symbol: str, simd: Simd, *, lines: bool = False
) -> CpuFunction:
    f = FunctionBuilder(symbol, kernel.where, Emission.DWARF if lines else None)
    return CpuEmitter(kernel, f, simd).emitted()


@dataclass(frozen=True)
class _Schedule:
    collective: set[Construct]
    interleaved: dict[Block, InterleavedLoop]
    """The collective loops that gangs leave at different times."""
    shapes: Shapes


def _schedule(kernel: ScalarKernel, lanes: int, uniformity: Uniformity) -> _Schedule:
    body = kernel.body
    if kernel.invocations <= lanes:
        return _Schedule(set(), {}, Shapes(body, lanes, ()))
    sync_points: set[Statement] = set(kernel.barriers())
    collective = collective_constructs(body, sync_points)
    shapes = Shapes(body, lanes, collective & uniformity.divergent)
    if not (loops := list(loops_to_interleave(body, collective, shapes))):
        return _Schedule(collective, {}, shapes)
    # A loop that all gangs leave together needs only to be made collective.
    interleaved = {each.block: each for each in loops if each.block in uniformity.divergent}
    sync_points |= {
        each.block if each.block in interleaved else each.loop.body[0] for each in loops
    }
    collective = collective_constructs(body, sync_points) | interleaved.keys()
    return _Schedule(
        collective, interleaved, Shapes(body, lanes, collective & uniformity.divergent)
    )


def strided_loops(kernel: ScalarKernel, lanes: int) -> Collection[Block]:
    """The loops that gangs would take turns in, and leave at different times."""
    return _schedule(kernel, lanes, Uniformity(kernel.body)).interleaved


@dataclass(frozen=True)
class _Sweep:
    before: Lines
    label: str
    counter: Operand
    mark: int
    size_before: int


class CpuEmitter(MaskedFlow):
    def __init__(self, kernel: ScalarKernel, f: FunctionBuilder, simd: Simd) -> None:
        lanes = simd.lanes_for(kernel)
        gangs = math.ceil(kernel.invocations / lanes)
        uniformity = Uniformity(kernel.body)
        schedule = _schedule(kernel, lanes, uniformity)
        forms = ValueForms(uniformity, lanes, gangs, schedule.shapes)
        super().__init__(
            f, forms, schedule.collective, loops_to_unroll(kernel.body, _UNROLLED_SIZE)
        )
        self._kernel, self._schedule = kernel, schedule
        self._gang = Gang(f, lanes, min(kernel.subgroup_size, lanes))
        self._sweep: _Sweep | None = None
        self._swept = range(gangs)
        """The gangs that a sweep runs."""
        self._past_barrier = False
        """A barrier does not end the sweep at once, since a jump may still have values to store."""
        self._depths: dict[Value, int] = {}
        self._stack_bytes = 0
        self._has_one_sweep = not schedule.collective and not kernel.barriers()
        copies = 1 if self._has_one_sweep else gangs  # of each private array
        bases = {m: self._base(m, copies) for m in kernel.memories() if m.kind != "address"}
        guesses = Guesses(kernel.body, schedule.shapes)
        self._addresses = Addresses(f, forms, self.registers, guesses, bases, copies > 1)
        self._accesses = Accesses(self._gang, simd, self._addresses)
        self._matrices = CpuMatrices(f, kernel.subgroup_size)

    @property
    def stack_bytes(self) -> int:
        return self._stack_bytes + self.registers.spilled_bytes

    def emit(self, body: Body) -> None:
        f, lanes, invocations = self.f, self._gang.lanes, self._kernel.invocations
        if invocations % lanes:
            self.begin_sweep()
            index = f.splat(self._first_index(), lanes)
            index = operation(f, ops.ADD, index, numbers("i32", range(lanes)))
            self.mask = Value("i1")
            exists = operation(f, ops.ICMP_ULT, index, constant("i32", invocations, lanes))
            self.registers.define(self.mask, exists)
        self.kernel_body(body)

    def emitted(self) -> CpuFunction:
        self.emit(self._kernel.body)
        f, lanes = self.f, self._gang.lanes
        attributes = f'nounwind "min-legal-vector-width"="{32 * lanes}" {STACK_PROBES}'
        shapes, access_kinds = self._schedule.shapes, self._accesses.access_kinds
        return CpuFunction(
            f.definition(f"hidden void @{f.symbol}({_PARAMETERS}) {attributes}"),
            self.stack_bytes,
            lambda: vectorisation_report(self._kernel, shapes, access_kinds),
        )

    def _from_dispatch(self, type: str, offset: int, index: int | None = None) -> Operand:
        """Load a field of the dispatch, or an element of the array that the field points at."""
        f = self.f
        at = f.offset_by(Operand("ptr", 1, "%dispatch"), offset)
        if index is not None:
            at = f.offset_by(f.load("ptr", 1, at, INVARIANT), 8 * index)
        return f.load(type, 1, at, INVARIANT)

    def _base(self, memory: MemoryObject, copies: int) -> Operand:
        if memory.kind == "buffer":
            return self._from_dispatch("ptr", BINDINGS, memory.slot)
        if memory.kind == "push":
            return self._from_dispatch("ptr", _CONSTANTS)
        if memory.kind == "table":
            return Operand("ptr", 1, self.f.table(memory.contents))
        lanes = self._gang.lanes
        if memory.kind == "shared":
            # A gang reads whole vectors, including the elements of its inactive lanes.
            margin = LONGEST_SPAN * lanes * 8
            size = memory.size + 2 * margin
        else:
            margin, size = 0, memory.size * lanes * copies
        self._stack_bytes += size
        return self.f.offset_by(self.f.alloca(f"[{size} x i8]", 4 * lanes), margin)

    def begin_sweep(self) -> None:
        if self._sweep is None and self.forms.gangs > 1:
            f, counter = self.f, self.f.stored(constant("i32", self._swept.start))
            self._sweep = _Sweep(
                f.insertion_point(), f.name("sweep"), counter, self.registers.mark(), f.size
            )
            f.fall_through_to(self._sweep.label)
            self.registers.gang = f.load("i32", 1, counter)

    def end_sweep(self) -> None:
        # The statement after a barrier ends the sweep, but its line has not been reached yet.
        with self.f.at(self._kernel.where if self._sweep else self.f.where):
            self._end_sweep()

    def _end_sweep(self) -> None:
        self.end_region()
        if sweep := self._sweep:
            f, done = self.f, self.f.name("swept")
            following = f.let("i32", 1, f"add nuw nsw {self.registers.gang}, 1")
            f.store(following, sweep.counter)
            more = f.let("i1", 1, f"icmp ult {following}, {self._swept.stop}")
            how = self.sweep_unrolling(f.size - sweep.size_before)
            f.branch(more, sweep.label, done, f.unrolling(how))
            f.start(done)
            self.registers.release(sweep.mark)
        self._sweep, self._past_barrier = None, False

    def sweep_unrolling(self, size: int) -> Unrolling:
        return Unrolling.NEVER

    def in_region(self) -> bool:
        return self._sweep is not None or super().in_region()

    def any_in_member(self, mask: Operand) -> Operand:
        return self._gang.any(mask)

    def any_in_group(self, mask: Value) -> Operand:
        self.end_region()
        self.begin_sweep()
        f, no_lanes = self.f, constant("i1", 0, self._gang.lanes)
        with f.writing(self._sweep.before if self._sweep else f.lines):
            union = f.stored(no_lanes)
        so_far = f.load("i1", no_lanes.lanes, union)
        f.store(operation(f, ops.OR, so_far, self.registers.vector(mask)), union)
        self.end_sweep()
        return self._gang.any(f.load("i1", no_lanes.lanes, union))

    def unrolling(self, loop: Loop) -> Unrolling | int:
        return super().unrolling(loop) if self.alone else Unrolling.NEVER

    def outer_block(self, block: Block) -> None:
        if self._past_barrier and block not in self.collective:
            self.end_sweep()
        if interleaved := self._schedule.interleaved.get(block):
            self.interleaved_loop(block, interleaved.loop)
        else:
            super().outer_block(block)

    def instruction(self, instruction: Instruction) -> None:
        op, results = instruction.op, instruction.results
        if op is ops.BARRIER:
            self._past_barrier = self._sweep is not None
            return
        if op in (ops.SUBGROUP_BARRIER, ops.WORKGROUP_FENCE, ops.SUBGROUP_FENCE):
            return
        uniform = not op.is_observable and self.forms.is_uniform(results[0])
        ready = all(map(self.registers.is_hoisted, instruction.operands))
        if uniform and ready and instruction.is_pure and self._sweep:
            with self.f.writing(self._sweep.before):
                for result, operand in zip(results, self._computed(instruction), strict=True):
                    self.registers.hoist(result, operand)
            return
        if self._past_barrier:
            self.end_sweep()
        if self._sweep or not uniform:
            self.begin_region()
        for result, operand in zip(results, self._computed(instruction), strict=True):
            self.registers.define(result, operand)

    def recomputed(self, value: Value) -> Operand | None:
        """Rematerialise a value that follows from the gang's number, so that LLVM can fold it."""
        if value.source and 0 < self._depth(value) <= _MAX_RECOMPUTATION_DEPTH:
            return self._pure(value.source)
        return None

    def _depth(self, value: Value) -> int:
        """The depth of the scalar arithmetic that computes a value, or 0 if it must be spilled."""
        source = value.source
        if (
            source is None
            or not source.is_pure
            or source.op in ops.DIVISIONS
            or self.forms.is_uniform(value)
            or any(self.forms.offsets(operand) is None for operand in source.operands)
        ):
            return 0
        if value not in self._depths:
            depth = 1 + max(map(self._depth, source.operands), default=0)
            self._depths[value] = depth if depth <= _MAX_RECOMPUTATION_DEPTH else 0
        return self._depths[value]

    def _computed(self, instruction: Instruction) -> list[Operand]:
        op, f, vector = instruction.op, self.f, self.registers.vector
        if instruction.is_pure and op is not ops.LOAD:
            return [self._pure(instruction)]
        if op is ops.LOAD and self.forms.offsets(instruction.results[0]) == ():
            return self._accesses.load(instruction, None)
        mask = self.active() if self.mask else None
        match op, instruction.operands, instruction.detail:
            case ops.LOAD, _, _:
                return self._accesses.load(instruction, mask)
            case ops.ATOMIC, _, _:
                return [self._accesses.atomic(instruction, mask)]
            case ops.STORE, _, _:
                self._accesses.store(instruction, mask)
            case ops.FENCE, _, _:
                f.do("fence acq_rel")
            case ops.CYCLE_COUNTER | ops.STEADY_COUNTER, _, _:
                return [f.splat(f.call("i64", 1, f"llvm.{op}"), self._gang.lanes)]
            case ops.BALLOT, (flag,), _:
                flags = operation(f, ops.AND, vector(flag), self.active())
                return [self._gang.ballot(flags, instruction.results[0].type)]
            case ops.SHUFFLE, (x, source), _:
                return [self._gang.shuffle(vector(x), vector(source))]
            case _, operands, Product() as product:
                return self._matrices.multiply(product, [*map(vector, operands)])
            case _, _, MatrixAccess() as access:
                return self._matrix_access(instruction, access)
            case _, (x,), Fold() as fold:
                fold = replace(fold, cluster=min(fold.cluster, self._gang.lanes))
                return [folded(f, self._gang, op, fold, vector(x), self.active())]
            case _:
                raise NotImplementedError(f"the CPU's emitter has no `{op}`")
        return []

    def _matrix_access(self, instruction: Instruction, access: MatrixAccess) -> list[Operand]:
        """All lanes are active and have one address, whatever the analyses could prove."""
        f, lane, (address,) = self.f, constant("i32", 0), self._addresses.of(instruction, 1)
        first = f.element(address.base, lane)
        for term in address.terms:
            first = f.step(first, f.element(term.index, lane), term.stride)
        stride, *elements = instruction.data
        place = access, first, f.element(self.registers[stride], lane)
        if instruction.op is ops.MATRIX_LOAD:
            return self._matrices.load(*place)
        self._matrices.store(*place, [*map(self.registers.vector, elements)])
        return []

    def _first_index(self) -> Operand:
        return self.f.let("i32", 1, f"mul nuw nsw {self.registers.gang}, {self._gang.lanes}")

    def _pure(self, instruction: Instruction) -> Operand:
        op, (result,), registers = instruction.op, instruction.results, self.registers
        match op:
            case ops.LOCAL_INDEX:
                return self._first_index()
            case ops.WORKGROUP_ID:
                return Operand("i32", 1, f"%{'xyz'[instruction.literal]}")
            case ops.WORKGROUP_COUNT:
                return self._from_dispatch("i32", _WORKGROUP_COUNT + 4 * instruction.literal)
            case ops.BUFFER_ADDRESS:
                pointer = self._from_dispatch("ptr", BINDINGS, instruction.literal)
                return self.f.cast("ptrtoint", pointer, "i64")
            case ops.DESCRIPTOR_WORD:
                words = self._from_dispatch("ptr", _CONSTANTS)
                return self.f.load(
                    "i32", 1, self.f.offset_by(words, 4 * instruction.literal), INVARIANT
                )
            case ops.BUFFER_BYTES:
                return self._from_dispatch("i64", _BINDING_BYTES, instruction.literal)
        if self.forms.offsets(result) is not None:
            operands = [registers[x] for x in instruction.operands]
        else:
            operands = [registers.vector(x) for x in instruction.operands]
            is_variable_division = op in ops.DIVISIONS and instruction.operands[1].bits is None
            if is_variable_division and WIDTHS[result.type] <= 32:
                return self._divided(op, *operands)
        return operation(self.f, op, *operands, to=result.type, exact=instruction.exact)

    def _divided(self, op: Operation, x: Operand, y: Operand) -> Operand:
        """Divide as doubles, which is exact once truncated. Few CPUs divide integer vectors."""
        f, sign = self.f, "s" if op.is_signed else "u"
        ratio = operation(f, ops.FDIV, *(f.cast(f"{sign}itofp", n, "double") for n in (x, y)))
        quotient = f.cast(f"fpto{sign}i", ratio, x.element)
        if op in (ops.UDIV, ops.SDIV):
            return quotient
        return operation(f, ops.SUB, x, operation(f, ops.MUL, quotient, y))
