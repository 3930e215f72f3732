"""The instructions that are made of shuffles: partitions, derivatives and AMD's swizzles."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.read.arithmetic import total
from halbuild.lowering.read.constructs import counted_loop
from halbuild.lowering.read.data import Data, Meaningless, Vector, leafwise, leaves
from halbuild.lowering.read.invocations import FOLDS, Invocation
from halbuild.spirv.enums import BuiltIn, ExecutionMode, GroupOperation, Op

PARTITIONED: dict[int, int] = {
    GroupOperation.PartitionedReduceEXT: GroupOperation.Reduce,
    GroupOperation.PartitionedInclusiveScanEXT: GroupOperation.InclusiveScan,
    GroupOperation.PartitionedExclusiveScanEXT: GroupOperation.ExclusiveScan,
}
_ALONG_X, _ALONG_Y = 1, 2
"""The bit of a lane's number that gives its place in a quad."""


@dataclass(frozen=True)
class ExchangingInvocation(Invocation):
    is_in_square: bool = False
    """Whether a quad is 2 by 2 invocations, so that `index` is only the place in a subgroup."""

    def in_quads(self, modes: Container[int]) -> Self:
        """The invocation that this lane runs, given its entry point's execution modes.

        No validator sees a size that is specialised at run time.
        """
        width, height, depth = self.workgroup_size
        is_square = ExecutionMode.DerivativeGroupQuadsKHR in modes
        is_linear = ExecutionMode.DerivativeGroupLinearKHR in modes
        if (is_square and (width | height) % 2) or (is_linear and width * height * depth % 4):
            size = f"{width} by {height} by {depth}"
            raise Meaningless(f"derivatives in a workgroup of {size}, which is not whole quads")
        return self._in_square() if is_square else self

    def _in_square(self) -> Self:
        b, (width, height, _) = self.b, self.workgroup_size
        quad = b(ops.LSHR, self.index, 2)
        row = b(ops.UDIV, quad, width // 2)
        corner = b(ops.UREM, quad, width // 2), b(ops.UREM, row, height // 2)
        x, y = (
            b(ops.ADD, b(ops.SHL, start, 1), b(ops.AND, b(ops.LSHR, self.index, axis), 1))
            for axis, start in enumerate(corner)
        )
        return replace(self, local=(x, y, b(ops.UDIV, row, height // 2)), is_in_square=True)

    def built_in(self, number: int) -> Data | None:
        if number != BuiltIn.LocalInvocationIndex or not self.is_in_square:
            return super().built_in(number)
        width, height, _ = self.workgroup_size
        terms = map(partial(self.b, ops.MUL), self.local, (1, width, width * height))
        return total(self.b, ops.ADD, terms)

    def _partition(self, data: Data) -> Data:
        """A NaN equals nothing, and is in a partition of its own."""
        b, bits = self.b, [self._from_lane(1)]
        with counted_loop(b, b.i32(0), self.subgroup_size, carried=bits) as lane:
            same = self._equals_lane(data, lane)
            own = b(ops.SHL, *(b.resize(each, self._mask_type) for each in (same, lane)))
            bits[0] = b(ops.OR, bits[0], own)
        return self._as_ballot(b(ops.AND, bits[0], self._active()))

    def cluster(self, size: Value | None = None) -> Vector:
        """The ballot of this invocation's cluster, which without a size is the subgroup."""
        b, lanes = self.b, self._cluster_size(size)
        first = b.resize(b(ops.AND, self.lane, -lanes), self._mask_type)
        return self._as_ballot(b(ops.SHL, (1 << lanes) - 1, first))

    def fold_among(self, opcode: int, operation: int, data: Data, ballot: Vector) -> Data:
        """Like `fold`, among the active lanes of a ballot, one after another."""
        b, (op, identity) = self.b, FOLDS[opcode]
        members = b(ops.AND, self._as_mask(ballot), self._active())
        if operation in (GroupOperation.InclusiveScan, GroupOperation.ExclusiveScan):
            members = b(ops.AND, members, self._below(operation == GroupOperation.InclusiveScan))
        ballot = self._as_ballot(members)

        def each(x: Value) -> Value:
            result = [b.constant(x.type, identity(x.type))]
            with counted_loop(b, b.i32(0), self.subgroup_size, carried=result) as lane:
                (other,) = leaves(self._shuffle(x, lane))
                result[0] = b.select(self._bit(ballot, lane), b(op, result[0], other), result[0])
            return result[0]

        return leafwise(each, data)

    def _vote_in_quad(self, flag: Value, *, opcode: int) -> Data:
        return self.fold(opcode, GroupOperation.ClusteredReduce, flag, self.b.i32(4))

    def _derivative(self, data: Data, *, axis: int, is_coarse: bool = False) -> Data:
        b = self.b
        first = b(ops.AND, self.lane, ~(_ALONG_X | _ALONG_Y if is_coarse else axis))
        ends = (self._shuffle(data, lane) for lane in (b(ops.OR, first, axis), first))
        return leafwise(partial(b, ops.FSUB), *ends)

    def _width(self, data: Data, *, is_coarse: bool = False) -> Data:
        b, axes = self.b, (_ALONG_X, _ALONG_Y)
        slopes = (self._derivative(data, axis=axis, is_coarse=is_coarse) for axis in axes)
        return leafwise(lambda x, y: b(ops.FADD, b(ops.FABS, x), b(ops.FABS, y)), *slopes)

    def _if_active(self, data: Data, lane: Value) -> Data:
        """Another lane's value, or 0 if that lane is not active."""
        b, exists = self.b, self.b(ops.ICMP_ULT, lane, self.subgroup_size)
        is_active = b(ops.AND, exists, self._bit(self._as_ballot(self._active()), lane))
        return leafwise(lambda x: b.select(is_active, x, 0), self._shuffle(data, lane))

    def _swizzle(self, data: Data, offsets: Vector) -> Data:
        b, offset = self.b, offsets[0]
        for place in (1, 2, 3):
            is_own = b(ops.ICMP_EQ, b(ops.AND, self.lane, 3), place)
            offset = b.select(is_own, offsets[place], offset)
        return self._if_active(data, b(ops.ADD, b(ops.AND, self.lane, ~3), offset))

    def _swizzle_by_masks(self, data: Data, masks: Vector) -> Data:
        b, (kept, added, flipped) = self.b, masks
        lane = b(ops.XOR, b(ops.OR, b(ops.AND, self.lane, kept), added), flipped)
        return self._if_active(data, b(ops.OR, b(ops.AND, lane, 31), b(ops.AND, self.lane, 32)))

    def _write(self, data: Data, written: Data, lane: Value) -> Data:
        return leafwise(self.b.select, self.b(ops.ICMP_EQ, self.lane, lane), written, data)

    def _count_below(self, mask: Value) -> Data:
        b, bits = self.b, self.b.resize(mask, self._mask_type)
        return b.resize(b(ops.CTPOP, b(ops.AND, bits, self._below(inclusive=False))), "i32")


_derivative, _width = ExchangingInvocation._derivative, ExchangingInvocation._width
_vote = ExchangingInvocation._vote_in_quad

DERIVATIVES: dict[int, Callable[..., Any]] = {
    **dict.fromkeys((Op.DPdx, Op.DPdxFine), partial(_derivative, axis=_ALONG_X)),
    **dict.fromkeys((Op.DPdy, Op.DPdyFine), partial(_derivative, axis=_ALONG_Y)),
    **dict.fromkeys((Op.Fwidth, Op.FwidthFine), _width),
    Op.DPdxCoarse: partial(_derivative, axis=_ALONG_X, is_coarse=True),
    Op.DPdyCoarse: partial(_derivative, axis=_ALONG_Y, is_coarse=True),
    Op.FwidthCoarse: partial(_width, is_coarse=True),
}

EXCHANGES: dict[int, Callable[..., Any]] = {
    **DERIVATIVES,
    Op.GroupNonUniformPartitionEXT: ExchangingInvocation._partition,
    Op.GroupNonUniformQuadAllKHR: partial(_vote, opcode=Op.GroupNonUniformLogicalAnd),
    Op.GroupNonUniformQuadAnyKHR: partial(_vote, opcode=Op.GroupNonUniformLogicalOr),
}
"""Each handler takes an invocation and the operands, among which there is no scope."""

AMD_BALLOT: dict[str, Callable[..., Any]] = {
    "SwizzleInvocationsAMD": ExchangingInvocation._swizzle,
    "SwizzleInvocationsMaskedAMD": ExchangingInvocation._swizzle_by_masks,
    "WriteInvocationAMD": ExchangingInvocation._write,
    "MbcntAMD": ExchangingInvocation._count_below,
}

AMD_FOLDS: dict[int, int] = {
    Op[spelling.format(name)]: Op[f"GroupNonUniform{name}"]
    for name in ("IAdd", "FAdd", "FMin", "UMin", "SMin", "FMax", "UMax", "SMax")
    for spelling in ("Group{}", "Group{}NonUniformAMD")
}
"""The folds of SPV_AMD_shader_ballot -> those that replaced them."""
