"""The instructions that step, reinterpret, compare and copy through pointers."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.ir import Operation, Value, ops
from halbuild.lowering.read.annotations import is_volatile_access
from halbuild.lowering.read.data import Data, Pointer, Unsupported, leafwise
from halbuild.lowering.read.float_modes import FloatBuilder
from halbuild.lowering.read.types import Types
from halbuild.lowering.read.variables import Variables
from halbuild.spirv.enums import Op


class PointerReader(Protocol):
    b: FloatBuilder
    types: Types
    variables: Variables

    def scalar(self, id: int) -> Value: ...
    def value(self, id: int) -> Data: ...
    def type_of(self, id: int) -> int: ...
    def pointer(self, id: int, pointee: int = 0) -> Pointer: ...


def _indices(r: PointerReader, ids: Iterable[int]) -> list[Value]:
    return [x if x.type == "i64" else r.b.resize(x, "i32", ops.SEXT) for x in map(r.scalar, ids)]


def _base(r: PointerReader, id: int, pointee: int) -> Pointer:
    """An untyped chain takes its base to point at `pointee`, even if the base has another type."""
    return r.variables.reinterpreted(r.pointer(id), pointee) if pointee else r.pointer(id)


def _chain(r: PointerReader, _type: int, _id: int, pointee: int, base: int, *path: int) -> Data:
    """`pointee` is 0 unless the chain is untyped."""
    pointer = _base(r, base, pointee)
    return Pointer(pointer.root, (*pointer.path, *_indices(r, path)))


def _stepped(r: PointerReader, _type: int, _id: int, pointee: int, base: int, *path: int) -> Data:
    element, *rest = _indices(r, path)
    pointer = _base(r, base, pointee)
    stride = r.variables.pointer_stride(r.type_of(base), pointee)
    pointer = r.variables.stepped(pointer, element, stride)
    return Pointer(pointer.root, (*pointer.path, *rest))


def _raw_chain(
    r: PointerReader, type_id: int, _id: int, base: int, stride: int, *operands: int
) -> Data:
    index, offset = _indices(r, operands[:2])
    if any(operands[2:]):
        raise Unsupported("robust raw access chains")
    pointer = r.variables.stepped(r.pointer(base), index, r.scalar(stride).bits or 0)
    return r.variables.reinterpreted(
        r.variables.stepped(pointer, offset, 1), r.types.pointee(type_id)
    )


def _typed(handler: Callable[..., Data]) -> Callable[..., Data]:
    return lambda r, type_id, id, *operands: handler(r, type_id, id, 0, *operands)


def _numbers(r: PointerReader, *ids: int) -> list[Value]:
    return [r.variables.comparable(cast(Value, r.value(id))) for id in ids]


def _compare(op: Operation, r: PointerReader, _type: int, _id: int, *pointers: int) -> Data:
    return r.b(op, *_numbers(r, *pointers))


def _difference(r: PointerReader, type_id: int, _id: int, first: int, second: int) -> Data:
    stride = r.variables.pointer_stride(r.type_of(first))
    elements = r.b(ops.SDIV, r.b(ops.SUB, *_numbers(r, first, second)), stride)
    return r.b.resize(elements, r.types.scalar(type_id))


def _select(r: PointerReader, _type: int, _id: int, *operands: int) -> Data:
    return leafwise(r.b.select, *map(r.value, operands))


def _array_length(
    r: PointerReader, type_id: int, _id: int, struct: int, block: int, member: int
) -> Data:
    struct = struct or r.types.pointee(r.type_of(block))
    length = r.variables.array_length(r.pointer(block), struct, member)
    return r.b.resize(length, r.types.scalar(type_id))


def _copy(r: PointerReader, target: int, source: int, *access: int) -> None:
    volatile = is_volatile_access(access)
    pointee = r.types.pointee(r.type_of(target)) or r.types.pointee(r.type_of(source))
    data = r.variables.load(r.pointer(source, pointee), volatile)
    r.variables.store(r.pointer(target, pointee), data, volatile)


def _copy_bytes(r: PointerReader, target: int, source: int, size: int, *access: int) -> None:
    count, volatile = r.b.resize(r.scalar(size), "i64"), is_volatile_access(access)
    r.variables.copy_bytes(r.pointer(target), r.pointer(source), count, volatile)


RESULTS: dict[int, Callable[..., Data]] = {
    Op.AccessChain: _typed(_chain),
    Op.InBoundsAccessChain: _typed(_chain),
    Op.UntypedAccessChainKHR: _chain,
    Op.UntypedInBoundsAccessChainKHR: _chain,
    Op.PtrAccessChain: _typed(_stepped),
    Op.UntypedPtrAccessChainKHR: _stepped,
    Op.UntypedInBoundsPtrAccessChainKHR: _stepped,
    Op.RawAccessChainNV: _raw_chain,
    Op.ArrayLength: _typed(_array_length),
    Op.UntypedArrayLengthKHR: _array_length,
    Op.PtrEqual: partial(_compare, ops.ICMP_EQ),
    Op.PtrNotEqual: partial(_compare, ops.ICMP_NE),
    Op.PtrDiff: _difference,
    Op.Select: _select,
}

STATEMENTS: dict[int, Callable[..., None]] = {
    Op.CopyMemory: _copy,
    Op.CopyMemorySized: _copy_bytes,
    Op.UntypedPrefetchKHR: lambda *_: None,
}
