"""The emitter for any GPU. An invocation is a thread, and a subgroup is a warp.

A warp need not reconverge where SPIR-V says that a subgroup does. So the branches around a subgroup
operation are collective: all threads take them together, and each tracks whether it is active.

What differs between makers is in a subclass of `Gpu`, such as that of `nvptx`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import ClassVar, Literal

from halbuild.lowering.analysis.divergence import Uniformity, collective_constructs
from halbuild.lowering.analysis.unrolling import loops_to_overlap, loops_to_unroll
from halbuild.lowering.emit.debug_info import Emission
from halbuild.lowering.emit.flow import MaskedFlow
from halbuild.lowering.emit.operations import folded, operation
from halbuild.lowering.emit.registers import ValueForms
from halbuild.lowering.emit.text import (
    INVARIANT,
    FunctionBuilder,
    Operand,
    Unrolling,
    constant,
    type_name,
)
from halbuild.lowering.ir import (
    WIDTHS,
    Access,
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
    Type,
    Value,
    bytes_of,
    deep_stack,
    ops,
    signed,
    walk,
)
from halbuild.lowering.read import Hardware
from halbuild.model.image_descriptors import kernel_words
from halbuild.model.layout import BINDING_ALIGNMENT
from halbuild.model.program import aligned

ALIGNMENT = BINDING_ALIGNMENT
"""The alignment of every binding and variable."""

# LLVM numbers these address spaces alike for every GPU.
_GLOBAL_SPACE, _SHARED_SPACE = "addrspace(1)", "addrspace(3)"
GLOBAL, SHARED = f"ptr {_GLOBAL_SPACE}", f"ptr {_SHARED_SPACE}"
_SMALL = 1 << 20
"""An index into shared memory cannot overflow if less than this is taken from it."""
_UNROLLED_SIZE = 2000
_UNROLLED_SIZE_WITH_MATRICES = 16_000
"""For the loops that index a private array. An array of accumulators must stay in registers."""
_OVERLAPPED_SIZE = 15_000
"""For all of a kernel's loops that wait for loads."""

Shuffle = Literal["from", "across", "below"]
"""What a shuffle's operand is: the other lane, the bits in which it differs, or its distance."""

Expansion = Callable[..., Operand]
"""Takes a `FunctionBuilder` and an instruction's operands."""


class Gpu(ABC):
    """One maker's instructions. An instance writes into one function, and is made at its start."""

    hardware: ClassVar[Hardware]
    calling_convention: ClassVar[str]
    static_shared_bytes: ClassVar[int]
    """A kernel that needs more shared memory gets all of it from its launch."""
    special_functions: ClassVar[Mapping[tuple[Operation, Type], Expansion]]
    """The pure operations, with the type of their first operand, that it has instructions for."""

    lane: Operand
    members: Operand
    """The lanes of the warp that exist, as bits."""

    def __init__(self, f: FunctionBuilder, kernel: ScalarKernel) -> None:
        self.f, self.kernel = f, kernel
        self.has_whole_warps = kernel.invocations % self.hardware.subgroup_size == 0

    @abstractmethod
    def attributes(self) -> str:
        """The function attributes that state the size of the workgroup."""

    @abstractmethod
    def position(self, op: Operation, axis: int) -> Operand:
        """`local_id`, `workgroup_id` or `workgroup_count`."""

    @abstractmethod
    def synchronize(self, op: Operation) -> None:
        """A barrier or a fence."""

    @abstractmethod
    def atomic(self, update: Operation, pointer: Operand, *operands: Operand) -> Operand: ...

    def texture(self, handle: Operand, *at: Operand) -> list[Operand]:
        """Four floats from a texture: a sample if `at` has floats, and else one texel.

        Only hardware that `has_textures` is asked.
        """
        raise NotImplementedError

    @abstractmethod
    def ballot(self, flag: Operand) -> Operand: ...

    @abstractmethod
    def any(self, flag: Operand) -> Operand: ...

    @abstractmethod
    def shuffle(self, how: Shuffle, word: Operand, operand: Operand) -> Operand:
        """Another lane's i32."""

    @abstractmethod
    def matrix_load(self, access: MatrixAccess, first: Operand, stride: Operand) -> list[Operand]:
        """This and `matrix_multiply` are called only as the hardware's `MatrixUnit` allows."""

    @abstractmethod
    def matrix_multiply(self, product: Product, operands: Sequence[Operand]) -> list[Operand]: ...


@deep_stack()
def gpu_function(
    kernel: ScalarKernel, symbol: str, maker: type[Gpu], lines: Emission | None, *, small: bool
) -> str:
    """Every name that the IR defines begins with `symbol`, except those of maths functions. If
    the code should be `small`, no loop is unrolled just to overlap its loads."""
    f = FunctionBuilder(symbol, kernel.where, lines)
    return _GpuEmitter(kernel, f, maker, 0 if small else _OVERLAPPED_SIZE).emitted()


def shared_bytes(kernel: ScalarKernel) -> int:
    return sum(aligned(m.size, ALIGNMENT) for m in kernel.memories() if m.kind == "shared")


class _WarpUniformity(Uniformity):
    """Finds the uniform values that a thread can compute even while it is inactive."""

    def __init__(self, body: Body, collective: set[Construct]) -> None:
        blocks = (s for s in walk(body) if isinstance(s, Block) and s not in collective)
        super().__init__(body, varying=[result for block in blocks for result in block.results])

    def of_instruction(self, instruction: Instruction) -> bool:
        may_change = instruction.op is ops.LOAD and not instruction.access.memory.constant
        return not may_change and super().of_instruction(instruction)


class _Warp:
    """Shuffles of any type, and folds, from a GPU's shuffle of one word."""

    def __init__(self, gpu: Gpu) -> None:
        self._f, self._gpu = gpu.f, gpu

    def shuffle(self, how: Shuffle, x: Operand, operand: Operand) -> Operand:
        """Shuffle a scalar of any type, as 32-bit words."""
        f, bits = self._f, f"i{WIDTHS[x.element]}"
        if x.element != bits:
            moved = self.shuffle(how, f.cast("bitcast", x, bits), operand)
            return f.cast("bitcast", moved, x.element)
        if bits == "i64":
            words = f.let("i32", 2, f"bitcast {x} to <2 x i32>")
            for half in (constant("i32", 0), constant("i32", 1)):
                moved = self.shuffle(how, f.element(words, half), operand)
                words = f.like(words, f"insertelement {words}, {moved}, {half}")
            return f.like(x, f"bitcast {words} to i64")
        if bits != "i32":
            return f.cast("trunc", self.shuffle(how, f.cast("zext", x, "i32"), operand), bits)
        return self._gpu.shuffle(how, x, operand)

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        f, moved = self._f, self.shuffle("across", x, constant("i32", bit))
        if self._gpu.has_whole_warps:
            return moved
        source = operation(f, ops.XOR, self._gpu.lane, constant("i32", bit))
        exists = f.cast("trunc", operation(f, ops.LSHR, self._gpu.members, source), "i1")
        return f.select(exists, moved, otherwise)

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand:
        exists = operation(self._f, ops.ICMP_UGE, self._gpu.lane, constant("i32", distance))
        return self._f.select(
            exists, self.shuffle("below", x, constant("i32", distance)), otherwise
        )

    def fold(self, op: Operation, fold: Fold, x: Operand, active: Operand) -> Operand:
        result = folded(self._f, self, op, fold, x, active)
        if self._gpu.has_whole_warps or op is not ops.REDUCE:
            return result
        # In a partial warp, only the first lane of each cluster has the complete result.
        first = operation(self._f, ops.AND, self._gpu.lane, constant("i32", -fold.cluster))
        return self.shuffle("from", result, first)


class _GpuEmitter(MaskedFlow):
    def __init__(
        self, kernel: ScalarKernel, f: FunctionBuilder, maker: type[Gpu], overlapped_size: int
    ) -> None:
        sync_points = {i for i in kernel.instructions() if i.op.needs_subgroup}
        if sync_points:  # inactive threads must not wait at one while the others wait at a barrier
            sync_points |= set(kernel.barriers())
        collective = collective_constructs(kernel.body, sync_points)
        forms = ValueForms(_WarpUniformity(kernel.body, collective))
        has_matrices = any(i.op.is_on_matrices for i in kernel.instructions())
        for_arrays = _UNROLLED_SIZE_WITH_MATRICES if has_matrices else 0
        unrolled = loops_to_unroll(kernel.body, _UNROLLED_SIZE, for_arrays)
        super().__init__(f, forms, collective, unrolled)
        self._copies = dict(loops_to_overlap(kernel.body, collective, unrolled, overlapped_size))
        self._kernel, self._gpu = kernel, maker(f, kernel)
        self._warp = _Warp(self._gpu)
        self._bases = self._shared_bases()
        others = (m for m in kernel.memories() if m.kind not in ("address", "shared"))
        self._bases |= {m: self._base(m) for m in others}

    def emitted(self) -> str:
        f, layout = self.f, self._kernel.layout
        self.kernel_body(self._kernel.body)
        # LLVM would move a `noalias` access across a barrier, as if no other thread had the buffer.
        is_alone = not any(i.op.synchronizes for i in self._kernel.instructions())
        restrict = {m.slot for m in self._bases if m.restrict and (m.constant or is_alone)}
        parameters = [
            f"{GLOBAL} {'noalias ' * (n in restrict)}align {ALIGNMENT} %buffer{n}, i64 %bytes{n}"
            for n in range(len(layout.descriptors))
        ]
        parameters += (f"i32 %word{n}" for n in range(kernel_words(layout)))
        header = f"{self._gpu.calling_convention} void @{f.symbol}({', '.join(parameters)})"
        return f.definition(f"{header} convergent nounwind {self._gpu.attributes()}")

    def _shared_bases(self) -> dict[MemoryObject, Operand]:
        f, memories = self.f, [m for m in self._kernel.memories() if m.kind == "shared"]

        def declared(linkage: str, array: str) -> Operand:
            name = f"@{f.symbol}_shared{len(f.globals)}"
            f.globals.append(
                f"{name} = {linkage} {_SHARED_SPACE} global {array}, align {ALIGNMENT}"
            )
            return Operand(SHARED, 1, name)

        if shared_bytes(self._kernel) <= self._gpu.static_shared_bytes:
            return {m: declared("internal", f"[{m.size} x i8] undef") for m in memories}
        whole = declared("external", "[0 x i8]")
        starts = accumulate((aligned(m.size, ALIGNMENT) for m in memories), initial=0)
        return {m: f.offset_by(whole, start) for m, start in zip(memories, starts, strict=False)}

    def _base(self, memory: MemoryObject) -> Operand:
        f = self.f
        if memory.kind == "buffer":
            return Operand(GLOBAL, 1, f"%buffer{memory.slot}")
        if memory.kind == "table":
            return Operand(GLOBAL, 1, f.table(memory.contents, _GLOBAL_SPACE))
        if memory.kind == "private":
            return f.alloca(f"[{memory.size} x i8]", ALIGNMENT)
        # Push constants are parameters, and may be indexed. LLVM removes the copy if they are not.
        words = self._kernel.layout.constant_count
        base = f.alloca(f"[{4 * words} x i8]", ALIGNMENT)
        for n in range(words):
            f.store(Operand("i32", 1, f"%word{n}"), f.offset_by(base, 4 * n))
        return base

    def unrolling(self, loop: Loop) -> Unrolling | int:
        return self._copies.get(loop) or super().unrolling(loop)

    def any_in_member(self, mask: Operand) -> Operand:
        return mask

    def any_in_group(self, mask: Value) -> Operand:
        self.end_region()
        return self._gpu.any(self.registers[mask])

    def _if_active(self, flag: Operand) -> Operand:
        return self.f.select(self.active(), flag, constant("i1", 0))

    def instruction(self, instruction: Instruction) -> None:
        results, registers = instruction.results, self.registers
        if results and self.forms.is_uniform(results[0]) and not self.alone:
            with self.f.writing(self.before_region if self.in_region() else self.f.lines):
                for result, operand in zip(results, self._for_thread(instruction), strict=True):
                    registers.hoist(result, operand)
            return
        if instruction.op.needs_subgroup or instruction.op.needs_workgroup:
            self.end_region()
            computed = self._for_warp(instruction)
        else:
            self.begin_region()
            computed = self._for_thread(instruction)
        for result, operand in zip(results, computed, strict=True):
            registers.define(result, operand)

    def _for_warp(self, instruction: Instruction) -> list[Operand]:
        operands = [self.registers[x] for x in instruction.operands]
        match instruction.op, instruction.detail:
            case ops.BALLOT, _:
                return [self._gpu.ballot(self._if_active(*operands))]
            case ops.SHUFFLE, _:
                return [self._warp.shuffle("from", *operands)]
            case op, Fold() as fold:
                return [self._warp.fold(op, fold, operands[0], self.active())]
        self._gpu.synchronize(instruction.op)
        return []

    def _for_thread(self, instruction: Instruction) -> list[Operand]:
        f, op = self.f, instruction.op
        operands = [self.registers[x] for x in instruction.operands]
        if op.is_access:
            return self._access(instruction, operands)
        if isinstance(instruction.detail, Product):
            return self._gpu.matrix_multiply(instruction.detail, operands)
        if op.synchronizes:
            self._gpu.synchronize(op)
            return []
        match op:
            case ops.LOCAL_ID | ops.WORKGROUP_ID | ops.WORKGROUP_COUNT:
                return [self._gpu.position(op, instruction.literal)]
            case ops.CYCLE_COUNTER | ops.STEADY_COUNTER:
                return [f.call("i64", 1, f"llvm.{op}")]
            case ops.BUFFER_ADDRESS:
                buffer = Operand(GLOBAL, 1, f"%buffer{instruction.literal}")
                return [f.cast("ptrtoint", buffer, "i64")]
            case ops.DESCRIPTOR_WORD:
                return [Operand("i32", 1, f"%word{instruction.literal}")]
            case ops.TEXTURE | ops.TEXEL:
                return self._gpu.texture(*operands)
            case ops.BUFFER_BYTES:
                return [Operand("i64", 1, f"%bytes{instruction.literal}")]
        if special := self._gpu.special_functions.get((op, operands[0].element)):
            return [special(f, *operands)]
        (result,) = instruction.results
        return [operation(f, op, *operands, to=result.type, exact=instruction.exact)]

    def _access(self, instruction: Instruction, operands: list[Operand]) -> list[Operand]:
        f, access = self.f, instruction.access
        count = len(instruction.indices)
        pointer, data = self._pointer(access, instruction.indices), operands[count:]
        if isinstance(access, MatrixAccess):
            return self._gpu.matrix_load(access, pointer, *data)
        if access.update:
            return [self._gpu.atomic(access.update, pointer, *data)]
        volatile = " volatile" if access.volatile else ""
        # Narrow elements of matrices move in whole registers, so that they stay packed.
        each = max(1, min(access.alignment, 4) // bytes_of(access.type))
        if instruction.op is ops.STORE:
            for k in range(0, len(data), each):
                register = f.concatenated(data[k : k + each])
                f.do(f"store{volatile} {register}, {self._place(access, pointer, k)}")
            return []
        load = f"load{volatile} {type_name(access.type, each)}"
        invariant = INVARIANT if access.memory.constant and pointer.element == GLOBAL else ""
        places = (self._place(access, pointer, k) for k in range(0, len(instruction.results), each))
        loaded = (f.let(access.type, each, f"{load}, {place}{invariant}") for place in places)
        return [scalar for register in loaded for scalar in f.elements(register)]

    def _pointer(self, access: Access, indices: Sequence[Value]) -> Operand:
        terms, offset = [], access.offset
        for index, stride in zip(indices, access.strides, strict=True):
            is_small = access.memory.kind == "shared"
            held, constant_part = self._split(index) if is_small else (self.registers[index], 0)
            terms.append((held, stride))
            offset += constant_part * stride
        if access.memory.kind == "address":
            address, _ = terms.pop(0)
            pointer = self.f.cast("inttoptr", address, GLOBAL)
        else:
            pointer = self._bases[access.memory]
        for held, stride in terms:
            pointer = self.f.step(pointer, held, stride)
        return self.f.offset_by(pointer, offset)

    def _split(self, index: Value, depth: int = 3) -> tuple[Operand, int]:
        """An index as a sum with a constant. LLVM merges only accesses that differ in just that."""
        if index.bits is not None and abs(number := signed(index.bits, index.type)) < _SMALL:
            return constant(index.type, 0), number
        if depth and index.source and index.source.op is ops.ADD:
            (x, a), (y, b) = (self._split(each, depth - 1) for each in index.source.operands)
            if a or b:
                return operation(self.f, ops.ADD, x, y), a + b
        return self.registers[index], 0

    def _place(self, access: Access, pointer: Operand, k: int) -> str:
        """The address of the `k`th scalar. Its alignment lets LLVM merge adjacent accesses."""
        size = bytes_of(access.type)
        if access.memory.kind == "address":
            align = size
        else:
            # A flat pointer has a stride of 1, and yet every scalar is aligned.
            align = max(size, math.gcd(ALIGNMENT, access.offset, *access.strides, k * size))
        align = max(align, math.gcd(access.alignment, k * size))
        return f"{self.f.offset_by(pointer, k * size)}, align {align}"
