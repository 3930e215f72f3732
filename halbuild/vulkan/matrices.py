"""The shapes of cooperative matrix that a module uses, and whether a device has them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from halbuild.model.needs import MatrixShape
from halbuild.spirv.enums import Op
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import open_constants
from halbuild.spirv.values import ValueTypes

_USE_A, _USE_B = 0, 1
_SATURATING = 1 << 4
"""The lower bits of a product's operands say whether A, B, C and the result are signed."""
_ENCODINGS = {0: "BFLOAT16", 4214: "FLOAT8_E4M3", 4215: "FLOAT8_E5M2"}


@dataclass(frozen=True)
class OfferedShape:
    shape: MatrixShape
    flexible: bool = False
    """Whether any multiple of the extents will do."""

    def serves(self, needed: MatrixShape) -> bool:
        own = self.shape
        extents = (needed.m, own.m), (needed.n, own.n), (needed.k, own.k)
        if any(a % b if self.flexible else a not in (0, b) for a, b in extents):
            return False
        if needed.scope != own.scope or needed.a not in ("", own.a) or needed.b not in ("", own.b):
            return False
        if not needed.result:
            return needed.c in ("", own.c, own.result)
        return (needed.c, needed.result, needed.saturating) == (own.c, own.result, own.saturating)


def missing_shapes(needed: Iterable[MatrixShape], offered: Iterable[OfferedShape]) -> list[str]:
    return [str(shape) for shape in needed if not any(each.serves(shape) for each in offered)]


def matrix_types(reflection: Reflection) -> dict[int, tuple[int, ...]]:
    """id -> the ids of its component type, scope, rows, columns and use."""
    types = reflection.module.types.items()
    return {
        id: operands for id, (opcode, operands) in types if opcode == Op.TypeCooperativeMatrixKHR
    }


def matrix_shapes(reflection: Reflection, *, only_fixed: bool) -> tuple[MatrixShape, ...]:
    """Each product, and each matrix that is part of none."""
    declared = matrix_types(reflection)
    left_out = open_constants(reflection.module) if declared and only_fixed else set()
    types = {
        id: (component, *map(reflection.constants.scalar, constants))
        for id, (component, *constants) in declared.items()
        if left_out.isdisjoint(constants)
    }
    shapes, unused = set(), set(types)
    for ids, flags in _products(reflection) if types else ():
        if types.keys() >= set(ids):
            unused -= set(ids)
            a, b, c, result = (
                _component(reflection, types[id][0], bool(flags >> bit & 1))
                for bit, id in enumerate(ids)
            )
            (_, scope, m, k, _), n = types[ids[0]], types[ids[1]][3]
            shapes.add(MatrixShape(m, n, k, a, b, c, result, bool(flags & _SATURATING), scope))
    for component, scope, rows, columns, use in map(types.__getitem__, unused):
        name = _component(reflection, component, None)
        if use == _USE_A:
            shapes.add(MatrixShape(m=rows, k=columns, a=name, scope=scope))
        elif use == _USE_B:
            shapes.add(MatrixShape(k=rows, n=columns, b=name, scope=scope))
        else:
            shapes.add(MatrixShape(m=rows, n=columns, c=name, scope=scope))
    return tuple(sorted(shapes))


def _products(reflection: Reflection) -> Iterator[tuple[tuple[int, ...], int]]:
    """The types of A, B, C and the result, and the operands' flags."""
    body = list(reflection.binary.body_instructions())
    type_of = ValueTypes(reflection.binary, body).of
    for opcode, operands in body:
        if opcode == Op.CooperativeMatrixMulAddKHR:
            yield (*(type_of[id] for id in operands[2:5]), operands[0]), sum(operands[5:6])


def _component(reflection: Reflection, type_id: int, signed: bool | None) -> str:
    """A product says itself whether its integers are signed, whatever their types say."""
    opcode, (width, *rest) = reflection.module.types[type_id]
    if opcode == Op.TypeInt:
        return f"{'S' if (rest[0] if signed is None else signed) else 'U'}INT{width}"
    return _ENCODINGS.get(rest[0], f"encoding {rest[0]}") if rest else f"FLOAT{width}"
