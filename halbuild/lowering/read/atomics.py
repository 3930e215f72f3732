"""The atomic instructions, on variables and on texels."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from halbuild.lowering.ir import Operation, ops
from halbuild.lowering.read.data import Data, Pointer, components
from halbuild.lowering.read.images import ImageReader
from halbuild.lowering.read.pointers import PointerReader
from halbuild.lowering.read.synchronization import ordered
from halbuild.spirv.enums import Op

_UPDATES: dict[int, Operation] = {
    Op.AtomicExchange: ops.EXCHANGE,
    Op.AtomicIIncrement: ops.ADD,
    Op.AtomicIDecrement: ops.SUB,
    Op.AtomicIAdd: ops.ADD,
    Op.AtomicISub: ops.SUB,
    Op.AtomicSMin: ops.SMIN,
    Op.AtomicUMin: ops.UMIN,
    Op.AtomicSMax: ops.SMAX,
    Op.AtomicUMax: ops.UMAX,
    Op.AtomicAnd: ops.AND,
    Op.AtomicOr: ops.OR,
    Op.AtomicXor: ops.XOR,
    Op.AtomicFAddEXT: ops.FADD,
    Op.AtomicFMinEXT: ops.MINNUM,
    Op.AtomicFMaxEXT: ops.MAXNUM,
    Op.AtomicCompareExchange: ops.COMPARE_EXCHANGE,
}
"""Opcode -> the `update` of its access."""


class AtomicReader(PointerReader, ImageReader, Protocol):
    def __getitem__(self, id: int) -> Data: ...
    def literal(self, id: int) -> int: ...


def _atomic(
    r: AtomicReader, type_id: int, _id: int, pointer: int, *operands: int, opcode: int
) -> Data:
    semantics, values = r.literal(operands[1]), [*map(r.scalar, operands[2:])]
    if opcode == Op.AtomicCompareExchange:
        if_unequal, new, expected = values
        semantics, values = semantics | (if_unequal.bits or 0), [expected, new]
    elif opcode in (Op.AtomicIIncrement, Op.AtomicIDecrement):
        values = [r.b.bits(r.types.scalar(type_id), 1)]
    with ordered(r.b, semantics):
        if pointer in r.images.texel_pointers:
            update = _UPDATES.get(opcode)
            return r.images.atomic(pointer, r.types.scalar(type_id), update, values)
        target = r.pointer(pointer, type_id)
        if opcode == Op.AtomicLoad:
            return r.variables.load(target, is_atomic=True)
        update = _UPDATES[opcode]
        if not r.types.members(type_id):
            return r.variables.atomic(target, update, values)
        # Only each component of a vector is atomic.
        return tuple(
            r.variables.atomic(Pointer(target.root, (*target.path, r.b.i32(n))), update, [x])
            for n, x in enumerate(components(values[0]))
        )


def _atomic_store(r: AtomicReader, pointer: int, _scope: int, semantics: int, value: int) -> None:
    with ordered(r.b, r.literal(semantics)):
        if pointer in r.images.texel_pointers:
            r.images.atomic(pointer, r.scalar(value).type, None, [r.scalar(value)])
        else:
            target = r.pointer(pointer, r.type_of(value))
            r.variables.store(target, r[value], is_atomic=True)


RESULTS: dict[int, Callable[..., Data]] = {
    opcode: partial(_atomic, opcode=opcode) for opcode in (Op.AtomicLoad, *_UPDATES)
}
STATEMENTS: dict[int, Callable[..., None]] = {Op.AtomicStore: _atomic_store}
