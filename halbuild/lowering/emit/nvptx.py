"""NVIDIA's instructions for the GPU emitter, as LLVM's NVVM intrinsics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from halbuild.lowering import maths
from halbuild.lowering.emit.debug_info import Emission
from halbuild.lowering.emit.gpu import GLOBAL, SHARED, Gpu, Shuffle, gpu_function
from halbuild.lowering.emit.nvptx_matrices import TensorCores, ldmatrix, mma
from halbuild.lowering.emit.operations import atomic, operation
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant
from halbuild.lowering.ir import (
    FLOATS,
    MatrixAccess,
    Operation,
    Product,
    ScalarKernel,
    bytes_of,
    float_bits,
    ops,
)
from halbuild.lowering.read import Hardware
from halbuild.model.layout import CUDA_STATIC_SHARED_BYTES

CUDA = Hardware(
    subgroup_size=32,
    has_local_ids=True,
    fused_types=frozenset(FLOATS.values()),
    truncating_types=frozenset(("float", "double")),
    has_textures=True,
)

_SPECIAL_REGISTERS = {ops.LOCAL_ID: "tid", ops.WORKGROUP_ID: "ctaid", ops.WORKGROUP_COUNT: "nctaid"}
_FENCES = {ops.FENCE: "gl", ops.WORKGROUP_FENCE: "cta", ops.SUBGROUP_FENCE: "cta"}
# A shuffle -> its mode in PTX, and the last lane that it can read in its direction.
_SHUFFLES: dict[Shuffle, tuple[str, int]] = {
    "from": ("idx", 31),
    "across": ("bfly", 31),
    "below": ("up", 0),
}
_ABSORBS_DENORMALS = 2.0**-101
"""A float of this size or more is unchanged by adding a denormal, and no sum with it is one."""


def cuda_hardware(architecture: str) -> Hardware:
    """`CUDA`, with the tensor cores of an architecture such as `sm_80`."""
    return replace(CUDA, matrices=TensorCores(int(architecture.removeprefix("sm_"))))


def nvptx_function(
    kernel: ScalarKernel, symbol: str, *, lines: bool = False, small: bool = False
) -> str:
    return gpu_function(kernel, symbol, _Nvptx, Emission.DIRECTIVES if lines else None, small=small)


def _special(f: FunctionBuilder, register: str, end: int | None = None) -> Operand:
    """A special register, whose value is less than `end`."""
    bounds = f"range(i32 0, {end}) " if end else ""
    return f.let("i32", 1, f"call {bounds}i32 @llvm.nvvm.read.ptx.sreg.{register}()")


def _float(number: float) -> Operand:
    return constant("float", float_bits(number, "float"))


def _with_estimates(op: Operation, f: FunctionBuilder, x: Operand) -> Operand:
    f.maths.add(function := maths.MathsFunction(op, "float", on_nvidia=True))
    return f.call("float", 1, function.symbol, x)


def _toward_zero(op: Operation, f: FunctionBuilder, *operands: Operand) -> Operand:
    """The intrinsics have names such as `add.rz.f` and `fma.rz.d`."""
    name, type = op.name if op is ops.FMA_RZ else op.name.removeprefix("f"), operands[0].element
    return f.call(type, 1, f"llvm.nvvm.{name}.{type[0]}", *operands)


def _by_exchange(
    f: FunctionBuilder, update: Operation, pointer: Operand, x: Operand, scope: str
) -> list[Operand]:
    """An atomic on a float, as a loop around a compare-and-swap of its bits."""
    nbytes = bytes_of(x.element)
    word = f"i{8 * nbytes}"
    retry, exchange, done = f.name("retry"), f.name("exchange"), f.name("updated")
    f.fall_through_to(retry)
    old = f.let(word, 1, f"load volatile {word}, {pointer}, align {nbytes}")
    value = f.cast("bitcast", old, x.element)
    new = f.cast("bitcast", operation(f, update, value, x), word)
    # An update that changes nothing is common, and need not contend for the location.
    f.branch(operation(f, ops.ICMP_EQ, new, old), done, exchange)
    f.start(exchange)
    found = atomic(f, ops.COMPARE_EXCHANGE, pointer, old, new, scope=scope)
    f.branch(operation(f, ops.ICMP_EQ, found, old), done, retry)
    f.start(done)
    return [value]


def _atomic_float_add(f: FunctionBuilder, pointer: Operand, x: Operand) -> Operand:
    """On global memory, `atom.add.f32` flushes denormals. Only a tiny addend can tell."""
    by_exchange = partial(_by_exchange, f, ops.FADD, pointer, x, "device")
    is_large = operation(f, ops.FCMP_UGE, operation(f, ops.FABS, x), _float(_ABSORBS_DENORMALS))
    return f.if_likely(
        is_large, lambda: [atomic(f, ops.FADD, pointer, x, scope="device")], by_exchange
    )[0]


class _Nvptx(Gpu):
    hardware = CUDA
    calling_convention = "ptx_kernel"
    static_shared_bytes = CUDA_STATIC_SHARED_BYTES
    # The special function unit's sine bounds only the absolute error, and its `exp2` is not exact
    # for every whole number. So those two are the portable ones.
    special_functions: ClassVar = {
        **{(op, "float"): partial(_with_estimates, op) for op in maths.ON_NVIDIA},
        (ops.RSQRT, "float"): lambda f, x: f.call("float", 1, "llvm.nvvm.rsqrt.approx.f", x),
        **{
            (op, type): partial(_toward_zero, op)
            for op in ops.TOWARD_ZERO.values()
            for type in CUDA.truncating_types
        },
    }

    def __init__(self, f: FunctionBuilder, kernel: ScalarKernel) -> None:
        super().__init__(f, kernel)
        self.lane, self.members = _special(f, "laneid"), constant("i32", -1)
        if not self.has_whole_warps:  # nothing has diverged yet
            self.members = f.call("i32", 1, "llvm.nvvm.activemask")

    def attributes(self) -> str:
        size = ",".join(map(str, self.kernel.workgroup_size))
        return f'"nvvm.reqntid"="{size}"'

    def position(self, op: Operation, axis: int) -> Operand:
        """LLVM would bound each axis of the local id only by the size of the whole workgroup."""
        end = self.kernel.workgroup_size[axis] if op is ops.LOCAL_ID else None
        return _special(self.f, f"{_SPECIAL_REGISTERS[op]}.{'xyz'[axis]}", end)

    def synchronize(self, op: Operation) -> None:
        if op is ops.BARRIER:
            self.f.call_void("llvm.nvvm.barrier.cta.sync.aligned.all", "i32 0")
        elif op is ops.SUBGROUP_BARRIER:
            self.f.call_void("llvm.nvvm.bar.warp.sync", self.members)
        else:
            self.f.call_void(f"llvm.nvvm.membar.{_FENCES[op]}")

    def atomic(self, update: Operation, pointer: Operand, *operands: Operand) -> Operand:
        if (update, operands[0].element, pointer.element) == (ops.FADD, "float", GLOBAL):
            return _atomic_float_add(self.f, pointer, *operands)
        scope = "block" if pointer.element == SHARED else "device"
        if update in (ops.MINNUM, ops.MAXNUM) and operands[0].element == "half":
            # For a half that starts a word, LLVM 22's own loop retries with a stale value.
            return _by_exchange(self.f, update, pointer, operands[0], scope)[0]
        return atomic(self.f, update, pointer, *operands, scope=scope)

    def texture(self, handle: Operand, *at: Operand) -> list[Operand]:
        """LLVM's intrinsic aborts unless the handle is itself a parameter or a global."""
        f, four = self.f, "{float, float, float, float}"
        type, register = ("f32", ",f") if at[0].element == "float" else ("s32", ",r")
        places = ", ".join(f"${5 + n}" for n in range(len(at)))
        code = f"tex.{len(at)}d.v4.f32.{type} {{$0, $1, $2, $3}}, [$4, {{{places}}}];"
        constraints, operands = f"=f,=f,=f,=f,l{register * len(at)}", ", ".join(map(str, at))
        call = f'call {four} asm "{code}", "{constraints}"({handle}, {operands})'
        texel = f.let(four, 1, f"{call} nounwind memory(none)")
        return [f.let("float", 1, f"extractvalue {texel}, {n}") for n in range(4)]

    def ballot(self, flag: Operand) -> Operand:
        return self.f.call("i32", 1, "llvm.nvvm.vote.ballot.sync", self.members, flag)

    def any(self, flag: Operand) -> Operand:
        return self.f.call("i1", 1, "llvm.nvvm.vote.any.sync", self.members, flag)

    def shuffle(self, how: Shuffle, word: Operand, operand: Operand) -> Operand:
        mode, last = _SHUFFLES[how]
        intrinsic = f"llvm.nvvm.shfl.sync.{mode}.i32"
        return self.f.call("i32", 1, intrinsic, self.members, word, operand, constant("i32", last))

    def matrix_load(self, access: MatrixAccess, first: Operand, stride: Operand) -> list[Operand]:
        return ldmatrix(self.f, access, first, stride, self.lane)

    def matrix_multiply(self, product: Product, operands: Sequence[Operand]) -> list[Operand]:
        return mma(self.f, product, operands)
