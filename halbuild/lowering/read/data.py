"""What a SPIR-V id stands for while a module is read: a tree of scalars, or a pointer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from halbuild.lowering.ir import Value, ops
from halbuild.lowering.ir.builder import Builder


class Unsupported(Exception):
    """The code uses something that is not lowered. The message names it."""


class Meaningless(Unsupported):
    """The code passed the validator, and yet no target could give it a meaning."""


@dataclass(frozen=True, eq=False)
class PointerRoot:
    """What a pointer points into: a variable, or, if `variable` is 0, wherever a number says."""

    type: int
    variable: int = 0


@dataclass(frozen=True)
class Pointer:
    root: PointerRoot
    path: tuple[Value, ...] = ()
    """The indices from the root. Those of a view begin with the indices that place the root."""


Data = Value | tuple["Data", ...] | Pointer
Vector = tuple[Value, ...]
Matrix = tuple[Vector, ...]


def leaves(data: Data) -> Iterator[Value]:
    if isinstance(data, Value):
        yield data
    else:
        for part in data if isinstance(data, tuple) else data.path:
            yield from leaves(part)


def holds_pointer(data: Data) -> bool:
    return any(map(holds_pointer, data)) if isinstance(data, tuple) else isinstance(data, Pointer)


def components(data: Data) -> Vector:
    """A scalar counts as a vector of one."""
    return (data,) if isinstance(data, Value) else cast(Vector, data)


def parts(data: Data) -> tuple[Data, ...]:
    assert isinstance(data, tuple)
    return data


def leafwise(function: Callable[..., Value], *operands: Data) -> Data:
    """Apply a function to corresponding scalars. A scalar operand is broadcast."""
    for shape in operands:
        if isinstance(shape, tuple):
            columns = (x if isinstance(x, tuple) else (x,) * len(shape) for x in operands)
            return tuple(leafwise(function, *row) for row in zip(*columns, strict=True))
        if isinstance(shape, Pointer):
            paths = (_path_like(shape, x) for x in operands)
            return Pointer(shape.root, cast(Vector, leafwise(function, *paths)))
    return function(*operands)


def _path_like(model: Pointer, other: Data) -> Data:
    if isinstance(other, Value) and other.type == "i1":
        return other  # the condition of a select
    if (
        isinstance(other, Pointer)
        and other.root is model.root
        and len(other.path) == len(model.path)
    ):
        return other.path
    raise Unsupported("pointers that choose between private variables")


def extract(b: Builder, data: Data, path: Sequence[Value]) -> Data:
    """A part of a composite. An index that is out of range gives the last part."""
    if not path:
        return data
    options, index = parts(data), path[0]
    if index.bits is not None:
        return extract(b, options[min(index.bits, len(options) - 1)], path[1:])
    chosen = extract(b, options[-1], path[1:])
    for n, option in enumerate(options[:-1]):
        chosen = leafwise(b.select, b(ops.ICMP_EQ, index, n), extract(b, option, path[1:]), chosen)
    return chosen


def insert(b: Builder, data: Data, path: Sequence[Value], part: Data) -> Data:
    if not path:
        return part
    index = path[0]
    return tuple(
        leafwise(b.select, b(ops.ICMP_EQ, index, n), insert(b, old, path[1:], part), old)
        if index.bits in (None, n)
        else old
        for n, old in enumerate(parts(data))
    )
