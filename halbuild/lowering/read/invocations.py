"""The built-in variables and the subgroup instructions, in terms of a few primitives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from halbuild.lowering.ir import WIDTHS, Fold, Operation, Type, Value, is_float, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.arithmetic import total
from halbuild.lowering.read.data import Data, Meaningless, Vector, leafwise, leaves
from halbuild.lowering.read.glsl import highest_bit
from halbuild.lowering.read.hardware import Hardware
from halbuild.model.module import WorkgroupSize
from halbuild.spirv.enums import BuiltIn, GroupOperation, Op


def _signed_limit(type: Type) -> int:
    return 1 << (WIDTHS[type] - 1)


# Opcode -> the operation, and its identity.
FOLDS: dict[int, tuple[Operation, Callable[[Type], float]]] = {
    Op.GroupNonUniformIAdd: (ops.ADD, lambda _: 0),
    Op.GroupNonUniformFAdd: (ops.FADD, lambda _: 0),
    Op.GroupNonUniformIMul: (ops.MUL, lambda _: 1),
    Op.GroupNonUniformFMul: (ops.FMUL, lambda _: 1),
    Op.GroupNonUniformSMin: (ops.SMIN, lambda type: _signed_limit(type) - 1),
    Op.GroupNonUniformUMin: (ops.UMIN, lambda _: -1),
    Op.GroupNonUniformFMin: (ops.MINNUM, lambda _: float("inf")),
    Op.GroupNonUniformSMax: (ops.SMAX, _signed_limit),
    Op.GroupNonUniformUMax: (ops.UMAX, lambda _: 0),
    Op.GroupNonUniformFMax: (ops.MAXNUM, lambda _: float("-inf")),
    Op.GroupNonUniformBitwiseAnd: (ops.AND, lambda _: -1),
    Op.GroupNonUniformBitwiseOr: (ops.OR, lambda _: 0),
    Op.GroupNonUniformBitwiseXor: (ops.XOR, lambda _: 0),
    Op.GroupNonUniformLogicalAnd: (ops.AND, lambda _: 1),
    Op.GroupNonUniformLogicalOr: (ops.OR, lambda _: 0),
    Op.GroupNonUniformLogicalXor: (ops.XOR, lambda _: 0),
}
_SCANS: dict[int, Operation] = {
    GroupOperation.InclusiveScan: ops.SCAN,
    GroupOperation.ExclusiveScan: ops.EXCLUSIVE_SCAN,
}


@dataclass(frozen=True)
class Invocation:
    """An invocation's position in its workgroup. A subgroup is a run of consecutive indices."""

    b: Builder
    workgroup_size: WorkgroupSize
    subgroup_size: int
    local: Vector
    index: Value
    lane: Value
    clocks: tuple[Operation, Operation]

    @classmethod
    def begin(cls, b: Builder, size: WorkgroupSize, hardware: Hardware) -> Self:
        strides, count = (1, size[0], size[0] * size[1]), math.prod(size)
        if hardware.has_local_ids:
            local = [b(ops.LOCAL_ID, b.i32(n)) if size[n] > 1 else b.i32(0) for n in range(3)]
            index = total(b, ops.ADD, map(partial(b, ops.MUL), local, strides))
        else:
            index = b.append(ops.LOCAL_INDEX, (), ("i32",))[0] if count > 1 else b.i32(0)
            local = []
            for extent, stride in zip(size, strides, strict=True):
                id = b(ops.UDIV, index, stride) if extent > 1 else b.i32(0)
                local.append(b(ops.UREM, id, extent) if extent * stride < count else id)
        lane = b(ops.UREM, index, hardware.subgroup_size)
        return cls(b, size, hardware.subgroup_size, tuple(local), index, lane, hardware.clocks)

    def built_in(self, number: int) -> Data | None:
        return _BUILT_INS[number](self) if number in _BUILT_INS else None

    def _axes(self, op: Operation) -> Vector:
        return tuple(self.b(op, self.b.i32(axis)) for axis in range(3))

    def _global_id(self) -> Vector:
        first = map(partial(self.b, ops.MUL), self._axes(ops.WORKGROUP_ID), self.workgroup_size)
        return tuple(map(partial(self.b, ops.ADD), first, self.local))

    def _subgroup_count(self) -> Value:
        return self.b.i32(math.ceil(math.prod(self.workgroup_size) / self.subgroup_size))

    @property
    def _mask_type(self) -> Type:
        """An integer with a bit for each lane."""
        return f"i{max(32, self.subgroup_size)}"

    def _from_lane(self, bits: int) -> Value:
        """`bits` shifted up to this lane. -1 gives this lane and those above, -2 those above."""
        return self.b(ops.SHL, bits, self.b.resize(self.lane, self._mask_type))

    def _below(self, inclusive: bool) -> Value:
        return self.b(ops.XOR, self._from_lane(-2 if inclusive else -1), -1)

    def _in_subgroup(self, bits: Value) -> Value:
        return self.b(ops.AND, bits, (1 << self.subgroup_size) - 1)

    def _as_ballot(self, bits: Value) -> Vector:
        b, bits, zero = self.b, self._in_subgroup(bits), self.b.i32(0)
        high = b.resize(b(ops.LSHR, bits, 32), "i32") if bits.type == "i64" else zero
        return b.resize(bits, "i32"), high, zero, zero

    def _as_mask(self, ballot: Vector) -> Value:
        b = self.b
        if self._mask_type == "i32":
            return ballot[0]
        return b(ops.OR, b.resize(ballot[0], "i64"), b(ops.SHL, b.resize(ballot[1], "i64"), 32))

    def _lowest_lane(self, ballot: Vector) -> Value:
        return self.b.resize(self.b(ops.CTTZ, self._as_mask(ballot)), "i32")

    def _highest_lane(self, ballot: Vector) -> Value:
        return self.b.resize(highest_bit(self.b, self._in_subgroup(self._as_mask(ballot))), "i32")

    def _ballot(self, flag: Value) -> Value:
        return self.b.append(ops.BALLOT, (flag,), (self._mask_type,))[0]

    def _active(self) -> Value:
        return self._ballot(self.b.bits("i1", 1))

    def _first_lane(self) -> Value:
        return self.b(ops.CTTZ, self._active())

    def _is_first(self) -> Value:
        active = self._active()
        return self.b(ops.ICMP_EQ, self.b(ops.AND, active, self._below(inclusive=False)), 0)

    def _all(self, flag: Value) -> Value:
        return self.b(ops.ICMP_EQ, self._ballot(self.b(ops.XOR, flag, 1)), 0)

    def all_equal(self, data: Data) -> Value:
        return self._all(self._equals_lane(data, self._first_lane()))

    def _equals_lane(self, data: Data, lane: Value) -> Value:
        def equal(x: Value, y: Value) -> Value:
            return self.b(ops.FCMP_OEQ if is_float(x.type) else ops.ICMP_EQ, x, y)

        same = leafwise(equal, data, self._shuffle(data, lane))
        return total(self.b, ops.AND, leaves(same))

    def _shuffle(self, data: Data, lane: Value) -> Data:
        lane = self.b(ops.UREM, self.b.resize(lane, "i32"), self.subgroup_size)
        return leafwise(lambda x: self.b.append(ops.SHUFFLE, (x, lane), (x.type,))[0], data)

    def _relative(self, data: Data, distance: Value, *, op: Operation) -> Data:
        return self._shuffle(data, self.b(op, self.lane, self.b.resize(distance, "i32")))

    def _in_cluster(self, data: Data, place: Value, cluster: int) -> Data:
        b, place, size = self.b, self.b.resize(place, "i32"), self.b.i32(cluster)
        start = b(ops.AND, self.lane, b(ops.SUB, 0, size))
        return self._shuffle(data, b(ops.OR, start, b(ops.AND, place, b(ops.SUB, size, 1))))

    def _rotate(self, data: Data, distance: Value, cluster: Value | None = None) -> Data:
        place = self.b(ops.ADD, self.lane, self.b.resize(distance, "i32"))
        return self._in_cluster(data, place, self._cluster_size(cluster))

    def _cluster_size(self, cluster: Value | None) -> int:
        """The validator lets any constant pass, though only powers of two have a meaning."""
        size = min(cluster.bits or 1, self.subgroup_size) if cluster else self.subgroup_size
        if size.bit_count() != 1:
            raise Meaningless(f"clusters of {size} invocations, which is not a power of two")
        return size

    def _bit(self, ballot: Vector, index: Value) -> Value:
        bits = self._as_mask(ballot)
        shift = self.b(ops.AND, self.b.resize(index, bits.type), WIDTHS[bits.type] - 1)
        return self.b(ops.TRUNC, self.b(ops.LSHR, bits, shift), to="i1")

    def bit_count(self, operation: int, ballot: Vector) -> Value:
        bits = self._in_subgroup(self._as_mask(ballot))
        if operation in _SCANS:
            bits = self.b(ops.AND, bits, self._below(operation == GroupOperation.InclusiveScan))
        return self.b.resize(self.b(ops.CTPOP, bits), "i32")

    def fold(self, opcode: int, operation: int, data: Data, cluster: Value | None = None) -> Data:
        op, identity = FOLDS[opcode]
        size = self._cluster_size(cluster)

        def each(x: Value) -> Value:
            fold = Fold(op, self.b.constant(x.type, identity(x.type)), size)
            return self.b.append(_SCANS.get(operation, ops.REDUCE), (x,), (x.type,), fold)[0]

        return leafwise(each, data)


_BUILT_INS: dict[int, Callable[[Invocation], Data]] = {
    BuiltIn.NumWorkgroups: lambda i: i._axes(ops.WORKGROUP_COUNT),
    BuiltIn.WorkgroupSize: lambda i: tuple(map(i.b.i32, i.workgroup_size)),
    BuiltIn.WorkgroupId: lambda i: i._axes(ops.WORKGROUP_ID),
    BuiltIn.LocalInvocationId: lambda i: i.local,
    BuiltIn.GlobalInvocationId: Invocation._global_id,
    BuiltIn.LocalInvocationIndex: lambda i: i.index,
    BuiltIn.SubgroupSize: lambda i: i.b.i32(i.subgroup_size),
    BuiltIn.NumSubgroups: Invocation._subgroup_count,
    BuiltIn.SubgroupId: lambda i: i.b(ops.UDIV, i.index, i.subgroup_size),
    BuiltIn.SubgroupLocalInvocationId: lambda i: i.lane,
    BuiltIn.SubgroupEqMask: lambda i: i._as_ballot(i._from_lane(1)),
    BuiltIn.SubgroupGeMask: lambda i: i._as_ballot(i._from_lane(-1)),
    BuiltIn.SubgroupGtMask: lambda i: i._as_ballot(i._from_lane(-2)),
    BuiltIn.SubgroupLeMask: lambda i: i._as_ballot(i._below(inclusive=True)),
    BuiltIn.SubgroupLtMask: lambda i: i._as_ballot(i._below(inclusive=False)),
    BuiltIn.DeviceIndex: lambda i: i.b.i32(0),
}

SUBGROUP: dict[int, Callable[..., Any]] = {
    Op.GroupNonUniformElect: Invocation._is_first,
    Op.GroupNonUniformAll: Invocation._all,
    Op.GroupNonUniformAny: lambda i, flag: i.b(ops.ICMP_NE, i._ballot(flag), 0),
    Op.GroupNonUniformAllEqual: Invocation.all_equal,
    Op.GroupNonUniformBroadcast: Invocation._shuffle,
    Op.GroupNonUniformBroadcastFirst: lambda i, x: i._shuffle(x, i._first_lane()),
    Op.GroupNonUniformBallot: lambda i, flag: i._as_ballot(i._ballot(flag)),
    Op.GroupNonUniformInverseBallot: lambda i, ballot: i._bit(ballot, i.lane),
    Op.GroupNonUniformBallotBitExtract: Invocation._bit,
    Op.GroupNonUniformBallotFindLSB: Invocation._lowest_lane,
    Op.GroupNonUniformBallotFindMSB: Invocation._highest_lane,
    Op.GroupNonUniformShuffle: Invocation._shuffle,
    Op.GroupNonUniformShuffleXor: partial(Invocation._relative, op=ops.XOR),
    Op.GroupNonUniformShuffleUp: partial(Invocation._relative, op=ops.SUB),
    Op.GroupNonUniformShuffleDown: partial(Invocation._relative, op=ops.ADD),
    Op.GroupNonUniformQuadBroadcast: partial(Invocation._in_cluster, cluster=4),
    Op.GroupNonUniformQuadSwap: lambda i, x, way: i._relative(x, i.b(ops.ADD, way, 1), op=ops.XOR),
    Op.GroupNonUniformRotateKHR: Invocation._rotate,
}
"""Each handler takes an invocation and the operands after the scope."""

WITHOUT_SCOPE: dict[int, int] = {
    Op.SubgroupBallotKHR: Op.GroupNonUniformBallot,
    Op.SubgroupFirstInvocationKHR: Op.GroupNonUniformBroadcastFirst,
    Op.SubgroupAllKHR: Op.GroupNonUniformAll,
    Op.SubgroupAnyKHR: Op.GroupNonUniformAny,
    Op.SubgroupAllEqualKHR: Op.GroupNonUniformAllEqual,
    Op.SubgroupReadInvocationKHR: Op.GroupNonUniformShuffle,
}
"""The instructions from before Vulkan 1.1 -> those that replaced them."""
