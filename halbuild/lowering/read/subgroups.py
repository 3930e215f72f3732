"""Reading the subgroup instructions and the clocks, which an `Invocation` then expands."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.read import arithmetic, unsupported
from halbuild.lowering.read.data import Data, Unsupported, components
from halbuild.lowering.read.invocations import FOLDS, SUBGROUP, WITHOUT_SCOPE
from halbuild.lowering.read.lane_exchanges import (
    AMD_FOLDS,
    EXCHANGES,
    PARTITIONED,
    ExchangingInvocation,
)
from halbuild.lowering.read.pointers import PointerReader
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Op, Scope
from halbuild.spirv.grammar import name_of


class SubgroupReader(PointerReader, Protocol):
    invocation: ExchangingInvocation
    module: Declarations

    def __getitem__(self, id: int) -> Data: ...
    def all(self, ids: Iterable[int]) -> list[Data]: ...
    def literal(self, id: int) -> int: ...
    def types_of(self, ids: Iterable[int]) -> list[int]: ...
    def refuse_small_floats(self, id: int) -> None: ...


def _subgroup(
    r: SubgroupReader, _type: int, _id: int, _scope: int, *operands: int, opcode: int
) -> Data:
    if opcode == Op.GroupNonUniformAllEqual:
        r.refuse_small_floats(operands[0])
    return cast(Data, SUBGROUP[opcode](r.invocation, *r.all(operands)))


def _unscoped(r: SubgroupReader, type_id: int, id: int, *operands: int, opcode: int) -> Data:
    types = type_id, *r.types_of(operands)
    unsupported.check_signature(r.module, opcode, types)
    return _subgroup(r, type_id, id, 0, *operands, opcode=WITHOUT_SCOPE[opcode])


def _fold(
    r: SubgroupReader, type_id: int, _id: int, scope: int, how: int, x: int, *size: int, opcode: int
) -> Data:
    r.refuse_small_floats(x)
    if r.literal(scope) != Scope.Subgroup:
        raise Unsupported(f"{name_of('Op', opcode)} over more than a subgroup")
    invocation, opcode = r.invocation, AMD_FOLDS.get(opcode, opcode)
    if how in PARTITIONED:
        return invocation.fold_among(opcode, PARTITIONED[how], r[x], components(r[size[0]]))
    if r.b.modes.affects(r.types.scalar(type_id)):  # An emitter's folds know no modes.
        cluster = invocation.cluster(*map(r.scalar, size))
        return invocation.fold_among(opcode, how, r[x], cluster)
    return invocation.fold(opcode, how, r[x], *map(r.scalar, size))


def _exchange(r: SubgroupReader, _type: int, _id: int, operand: int, *, opcode: int) -> Data:
    r.refuse_small_floats(operand)
    return cast(Data, EXCHANGES[opcode](r.invocation, r[operand]))


def _clock(r: SubgroupReader, type_id: int, _id: int, scope: int) -> Data:
    clock = r.invocation.clocks[r.literal(scope) != Scope.Subgroup]
    (time,) = r.b.append(clock, (), ("i64",))
    words = arithmetic.regroup(r.b, time, r.types.scalar(type_id))
    return r.types.assembled(type_id, iter(words))


def _bit_count(r: SubgroupReader, _type: int, _id: int, _scope: int, how: int, ballot: int) -> Data:
    return r.invocation.bit_count(how, components(r[ballot]))


RESULTS: dict[int, Callable[..., Data]] = {
    **{opcode: partial(_subgroup, opcode=opcode) for opcode in SUBGROUP},
    **{opcode: partial(_unscoped, opcode=opcode) for opcode in WITHOUT_SCOPE},
    **{opcode: partial(_fold, opcode=opcode) for opcode in (*FOLDS, *AMD_FOLDS)},
    **{opcode: partial(_exchange, opcode=opcode) for opcode in EXCHANGES},
    Op.GroupNonUniformBallotBitCount: _bit_count,
    Op.ReadClockKHR: _clock,
}
