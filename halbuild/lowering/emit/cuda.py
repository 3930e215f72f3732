"""The CUDA emitter. An invocation is a thread, and a subgroup is a warp.

A warp need not reconverge where SPIR-V says that a subgroup does. So the branches around a subgroup
operation are collective: all threads take them together, and each tracks whether it is active.
"""

import math
from collections.abc import Callable

from halbuild.lowering.divergence import Uniformity, collective_constructs
from halbuild.lowering.emit.flow import MaskedFlow
from halbuild.lowering.emit.operations import atomic, folded, operation
from halbuild.lowering.emit.registers import ValueForms
from halbuild.lowering.emit.text import INVARIANT, FunctionBuilder, Operand, constant
from halbuild.lowering.ir import (
    SUBGROUP_OPS,
    SYNCHRONIZATION,
    WIDTHS,
    Access,
    Block,
    Body,
    Construct,
    Fold,
    Instruction,
    MemoryObject,
    ScalarKernel,
    Value,
    bytes_of,
    deep_stack,
    float_bits,
    float_value,
    walk,
)
from halbuild.lowering.loops import loops_to_unroll
from halbuild.lowering.read import Hardware
from halbuild.model.layout import BINDING_ALIGNMENT

CUDA = Hardware(subgroup_size=32, has_local_ids=True)

ALIGNMENT = BINDING_ALIGNMENT
"""The alignment of every binding and variable."""

_GLOBAL, _SHARED = "ptr addrspace(1)", "ptr addrspace(3)"
_SPECIAL_REGISTERS = {"local_id": "tid", "workgroup_id": "ctaid", "workgroup_count": "nctaid"}
_FENCES = {"fence": "gl", "workgroup_fence": "cta", "subgroup_fence": "cta"}
_UNROLLED_SIZE = 2000
_LAST_LANE = "i32 31"
_LOG2_E = 1 / math.log(2)
_LOG2_E_HEAD = float_value(float_bits(_LOG2_E, "float"), "float")
_ABSORBS_DENORMALS = 2.0**-101
"""A float of this size or more is unchanged by adding a denormal, and no sum with it is one."""


@deep_stack()
def cuda_function(kernel: ScalarKernel, symbol: str) -> str:
    """Every name that the IR defines begins with `symbol`, except those of maths functions."""
    return _Cuda(kernel, FunctionBuilder(symbol)).emitted()


class _WarpUniformity(Uniformity):
    """Finds the uniform values that a thread can compute even while it is inactive."""

    def __init__(self, body: Body, collective: set[Construct]) -> None:
        blocks = (s for s in walk(body) if isinstance(s, Block) and s not in collective)
        super().__init__(body, varying=[result for block in blocks for result in block.results])

    def of_instruction(self, instruction: Instruction) -> bool:
        may_change = instruction.op == "load" and not instruction.access.memory.constant
        return not may_change and super().of_instruction(instruction)


class _Warp:
    def __init__(self, f: FunctionBuilder, kernel: ScalarKernel) -> None:
        self._f, self._is_whole = f, kernel.invocations % CUDA.subgroup_size == 0
        self._lane = _special(f, "laneid")
        self.members = constant("i32", -1)
        if not self._is_whole:  # nothing has diverged yet
            self.members = f.call("i32", 1, "llvm.nvvm.activemask")

    def vote(self, kind: str, flag: Operand) -> Operand:
        type = "i32" if kind == "ballot" else "i1"
        return self._f.call(type, 1, f"llvm.nvvm.vote.{kind}.sync", self.members, flag)

    def shuffle(self, mode: str, x: Operand, operand: Operand) -> Operand:
        """Shuffle a scalar of any type, as 32-bit words."""
        f, bits = self._f, f"i{WIDTHS[x.element]}"
        if x.element != bits:
            moved = self.shuffle(mode, f.cast("bitcast", x, bits), operand)
            return f.cast("bitcast", moved, x.element)
        if bits == "i64":
            words = f.let("i32", 2, f"bitcast {x} to <2 x i32>")
            for half in (constant("i32", 0), constant("i32", 1)):
                moved = self.shuffle(mode, f.element(words, half), operand)
                words = f.like(words, f"insertelement {words}, {moved}, {half}")
            return f.like(x, f"bitcast {words} to i64")
        if bits != "i32":
            return f.cast("trunc", self.shuffle(mode, f.cast("zext", x, "i32"), operand), bits)
        clamp = "i32 0" if mode == "up" else _LAST_LANE
        return f.call("i32", 1, f"llvm.nvvm.shfl.sync.{mode}.i32", self.members, x, operand, clamp)

    def across(self, x: Operand, bit: int, otherwise: Operand) -> Operand:
        f, moved = self._f, self.shuffle("bfly", x, constant("i32", bit))
        if self._is_whole:
            return moved
        source = operation(f, "xor", self._lane, constant("i32", bit))
        exists = f.cast("trunc", operation(f, "lshr", self.members, source), "i1")
        return f.select(exists, moved, otherwise)

    def from_below(self, x: Operand, distance: int, otherwise: Operand) -> Operand:
        exists = operation(self._f, "icmp uge", self._lane, constant("i32", distance))
        return self._f.select(exists, self.shuffle("up", x, constant("i32", distance)), otherwise)

    def fold(self, op: str, fold: Fold, x: Operand, active: Operand) -> Operand:
        result = folded(self._f, self, op, fold, x, active)
        if self._is_whole or op != "reduce":
            return result
        # In a partial warp, only the first lane of each cluster has the complete result.
        first = operation(self._f, "and", self._lane, constant("i32", -fold.cluster))
        return self.shuffle("idx", result, first)


def _special(f: FunctionBuilder, register: str) -> Operand:
    return f.call("i32", 1, f"llvm.nvvm.read.ptx.sreg.{register}")


def _float(number: float) -> Operand:
    return constant("float", float_bits(number, "float"))


def _exp(f: FunctionBuilder, x: Operand) -> Operand:
    """2 to the power x·log₂e, corrected for the rounding error of that product."""
    power = operation(f, "fmul", x, _float(_LOG2_E_HEAD))
    lost = f.call("float", 1, "llvm.fma", x, _float(_LOG2_E_HEAD), operation(f, "fneg", power))
    lost = operation(f, "fmuladd", x, _float(_LOG2_E - _LOG2_E_HEAD), lost)
    # Where the answer is 0 or infinite, the correction must not make it NaN.
    lost = operation(f, "minnum", operation(f, "maxnum", lost, _float(-1)), _float(1))
    correction = operation(f, "fmuladd", lost, _float(math.log(2)), _float(1))
    return operation(f, "fmul", f.call("float", 1, "llvm.nvvm.ex2.approx.f32", power), correction)


SPECIAL_FUNCTIONS: dict[str, Callable[[FunctionBuilder, Operand], Operand]] = {
    "exp": _exp,
    "rsqrt": lambda f, x: f.call("float", 1, "llvm.nvvm.rsqrt.approx.f", x),
}
"""The float functions that a GPU's special function unit computes to within a few ULP.

The others come from `lowering.maths`. The unit's logarithm and sine bound only the absolute error,
and its `exp2` is not exact for every whole number.
"""


def _atomic_float_add(f: FunctionBuilder, pointer: Operand, x: Operand) -> list[Operand]:
    """On global memory, `atom.add.f32` flushes denormals. Only a tiny addend can tell."""

    def by_exchange() -> list[Operand]:
        retry, exchange, done = f.name("retry"), f.name("exchange"), f.name("added")
        f.fall_through_to(retry)
        old = f.let("i32", 1, f"load volatile i32, {pointer}, align 4")
        value = f.cast("bitcast", old, "float")
        new = f.cast("bitcast", operation(f, "fadd", value, x), "i32")
        # Adding zero is common, and need not contend for the location.
        f.branch(operation(f, "icmp eq", new, old), done, exchange)
        f.start(exchange)
        found = atomic(f, "cmpxchg", pointer, old, new, scope="device")
        f.branch(operation(f, "icmp eq", found, old), done, retry)
        f.start(done)
        return [value]

    is_large = operation(f, "fcmp uge", operation(f, "fabs", x), _float(_ABSORBS_DENORMALS))
    return f.if_likely(
        is_large, lambda: [atomic(f, "fadd", pointer, x, scope="device")], by_exchange
    )


class _Cuda(MaskedFlow):
    def __init__(self, kernel: ScalarKernel, f: FunctionBuilder) -> None:
        sync_points = {i for i in kernel.instructions() if i.op in SUBGROUP_OPS}
        if sync_points:  # inactive threads must not wait at one while the others wait at a barrier
            sync_points |= set(kernel.barriers())
        collective = collective_constructs(kernel.body, sync_points)
        forms = ValueForms(_WarpUniformity(kernel.body, collective))
        super().__init__(f, forms, collective, loops_to_unroll(kernel.body, _UNROLLED_SIZE))
        self._kernel, self._warp = kernel, _Warp(f, kernel)
        self._bases = {m: self._base(m) for m in kernel.memories() if m.kind != "address"}

    def emitted(self) -> str:
        f, layout = self.f, self._kernel.layout
        self.kernel_body(self._kernel.body)
        # LLVM would move a `noalias` access across a barrier, as if no other thread had the buffer.
        is_alone = not any(i.op in SYNCHRONIZATION for i in self._kernel.instructions())
        restrict = {m.slot for m in self._bases if m.restrict and (m.constant or is_alone)}
        parameters = [
            f"{_GLOBAL} {'noalias ' * (n in restrict)}align {ALIGNMENT} %buffer{n}, i64 %bytes{n}"
            for n in range(len(layout.descriptors))
        ]
        parameters += (f"i32 %word{n}" for n in range(layout.constant_count))
        size = ",".join(map(str, self._kernel.workgroup_size))
        attributes = f'convergent nounwind "nvvm.reqntid"="{size}"'
        return f.definition(f"ptx_kernel void @{f.symbol}({', '.join(parameters)}) {attributes}")

    def _base(self, memory: MemoryObject) -> Operand:
        f = self.f
        if memory.kind == "buffer":
            return Operand(_GLOBAL, 1, f"%buffer{memory.slot}")
        if memory.kind == "table":
            return Operand(_GLOBAL, 1, f.table(memory.contents, "addrspace(1)"))
        if memory.kind == "shared":
            name = f"@{f.symbol}_shared{len(f.globals)}"
            array = f"[{memory.size} x i8] undef, align {ALIGNMENT}"
            f.globals.append(f"{name} = internal addrspace(3) global {array}")
            return Operand(_SHARED, 1, name)
        if memory.kind == "private":
            return f.alloca(f"[{memory.size} x i8]", ALIGNMENT)
        # Push constants are parameters, and may be indexed. LLVM removes the copy if they are not.
        words = self._kernel.layout.constant_count
        base = f.alloca(f"[{4 * words} x i8]", ALIGNMENT)
        for n in range(words):
            f.store(Operand("i32", 1, f"%word{n}"), f.offset_by(base, 4 * n))
        return base

    def any_in_member(self, mask: Operand) -> Operand:
        return mask

    def any_in_group(self, mask: Value) -> Operand:
        self.end_region()
        return self._warp.vote("any", self.registers[mask])

    def _if_active(self, flag: Operand) -> Operand:
        return self.f.select(self.active(), flag, constant("i1", 0))

    def instruction(self, instruction: Instruction) -> None:
        results, registers = instruction.results, self.registers
        if results and self.forms.is_uniform(results[0]) and not self.alone:
            with self.f.writing(self.before_region if self.in_region() else self.f.lines):
                for result, operand in zip(results, self._for_thread(instruction), strict=True):
                    registers.hoist(result, operand)
            return
        if instruction.op in SUBGROUP_OPS or instruction.op == "barrier":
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
            case "barrier", _:
                self.f.call_void("llvm.nvvm.barrier.cta.sync.aligned.all", "i32 0")
            case "subgroup_barrier", _:
                self.f.call_void("llvm.nvvm.bar.warp.sync", self._warp.members)
            case "ballot", _:
                return [self._warp.vote("ballot", self._if_active(*operands))]
            case "shuffle", _:
                return [self._warp.shuffle("idx", *operands)]
            case op, Fold() as fold:
                return [self._warp.fold(op, fold, operands[0], self.active())]
        return []

    def _for_thread(self, instruction: Instruction) -> list[Operand]:
        f, op = self.f, instruction.op
        operands = [self.registers[x] for x in instruction.operands]
        if isinstance(instruction.detail, Access):
            return self._access(instruction, operands)
        if op in _FENCES:
            f.call_void(f"llvm.nvvm.membar.{_FENCES[op]}")
            return []
        if op in SPECIAL_FUNCTIONS and operands[0].element == "float":
            return [SPECIAL_FUNCTIONS[op](f, *operands)]
        if op in _SPECIAL_REGISTERS:
            return [_special(f, f"{_SPECIAL_REGISTERS[op]}.{'xyz'[instruction.literal]}")]
        if op == "buffer_address":
            return [f.cast("ptrtoint", Operand(_GLOBAL, 1, f"%buffer{instruction.literal}"), "i64")]
        if op == "buffer_bytes":
            return [Operand("i64", 1, f"%bytes{instruction.literal}")]
        (result,) = instruction.results
        return [operation(f, op, *operands, to=result.type, exact=instruction.exact)]

    def _access(self, instruction: Instruction, operands: list[Operand]) -> list[Operand]:
        f, access = self.f, instruction.access
        count = len(instruction.indices)
        pointer, data = self._pointer(access, operands[:count]), operands[count:]
        if instruction.op == "atomic":
            if (access.update, access.type, pointer.element) == ("fadd", "float", _GLOBAL):
                return _atomic_float_add(f, pointer, *data)
            scope = "block" if access.memory.kind == "shared" else "device"
            return [atomic(f, access.update, pointer, *data, scope=scope)]
        volatile = " volatile" if access.volatile else ""
        if instruction.op == "store":
            for k, scalar in enumerate(data):
                f.do(f"store{volatile} {scalar}, {self._place(access, pointer, k)}")
            return []
        load = f"load{volatile} {access.type}"
        invariant = INVARIANT if access.memory.constant and pointer.element == _GLOBAL else ""
        places = (self._place(access, pointer, k) for k in range(len(instruction.results)))
        return [f.let(access.type, 1, f"{load}, {place}{invariant}") for place in places]

    def _pointer(self, access: Access, indices: list[Operand]) -> Operand:
        terms = list(zip(indices, access.strides, strict=True))
        if access.memory.kind == "address":
            address, _ = terms.pop(0)
            pointer = self.f.cast("inttoptr", address, _GLOBAL)
        else:
            pointer = self._bases[access.memory]
        for index, stride in terms:
            pointer = self.f.step(pointer, index, stride)
        return self.f.offset_by(pointer, access.offset)

    def _place(self, access: Access, pointer: Operand, k: int) -> str:
        """The address of the `k`th scalar. Its alignment lets LLVM merge adjacent accesses."""
        size = bytes_of(access.type)
        if access.memory.kind == "address":
            align = size
        else:
            align = math.gcd(ALIGNMENT, access.offset, *access.strides, k * size)
        return f"{self.f.offset_by(pointer, k * size)}, align {align}"
