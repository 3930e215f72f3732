"""How a value varies across a gang: the consecutive invocations that share a CPU's vectors.

Most integers that become addresses are the first lane's value plus a constant for each lane. Such a
value is computed once, as a scalar, and an access at it is one vector load instead of a gather.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from halbuild.lowering.analysis.divergence import Divergence
from halbuild.lowering.ir import WIDTHS, Body, Construct, Instruction, Operation, Value, ops, signed

_LARGEST_OFFSET = 1 << 20
"""Beyond this, offsets are of no use, and the lanes of an index could lie either side of 2**31."""


@dataclass(frozen=True)
class Shape:
    """Lane `i` holds `base + offsets[i]`, where `base` is lane 0's value, active or not.

    The lowest `known` bits of the base are those of `residue`.
    """

    offsets: tuple[int, ...] = ()
    """The tuple is empty if every offset is 0."""
    known: int = 0
    residue: int = 0

    def low_parts(self, known: int) -> list[int] | None:
        """Each lane's lowest `known` bits, if all the lanes agree in the bits above them."""
        lows = [self.residue % (1 << known) + offset for offset in self.offsets]
        return lows if known <= self.known and all(0 <= low < 1 << known for low in lows) else None


UNIFORM = Shape()


def _shape(offsets: list[int], known: int, residue: int) -> Shape | None:
    if any(abs(offset) > _LARGEST_OFFSET for offset in offsets):
        return None
    return Shape(tuple(offsets) if any(offsets) else (), known, residue % (1 << known))


def _trailing_zeros(bits: int, most: int) -> int:
    return min((bits & -bits).bit_length() - 1, most) if bits else most


class Shapes(Divergence[Shape | None]):
    """Finds each value's `Shape`. None means that the value has no pattern, and is a vector."""

    def __init__(self, body: Body, lanes: int, divergent: Collection[Construct]) -> None:
        self.lanes = lanes
        super().__init__(body, divergent)

    def of_constant(self, value: Value) -> Shape:
        return Shape((), WIDTHS[value.type], value.bits or 0)

    def is_uniform(self, fact: Shape | None) -> bool:
        return fact is not None and not fact.offsets

    def varying(self) -> None:
        return None

    def join(self, a: Shape | None, b: Shape | None) -> Shape | None:
        if a is None or b is None or a.offsets != b.offsets:
            return None
        known = _trailing_zeros(a.residue - b.residue, min(a.known, b.known))
        return Shape(a.offsets, known, a.residue % (1 << known))

    def of_instruction(self, instruction: Instruction) -> Shape | None:
        op = instruction.op
        if op is ops.LOCAL_INDEX:
            return Shape(tuple(range(self.lanes)), self.lanes.bit_length() - 1)
        if op.varies:
            return None
        if op is ops.LOAD and instruction.access.memory.kind == "private":
            return None
        shapes = [shape for x in instruction.operands if (shape := self[x]) is not None]
        if len(shapes) < len(instruction.operands):
            return None
        if op in _RULES and (shape := _RULES[op](self, instruction, *shapes)):
            return shape
        return None if any(shape.offsets for shape in shapes) else UNIFORM

    def _each(self, shape: Shape) -> tuple[int, ...]:
        return shape.offsets or (0,) * self.lanes

    def _sum(self, instruction: Instruction, a: Shape, b: Shape) -> Shape | None:
        sign = 1 if instruction.op is ops.ADD else -1
        offsets = [p + sign * q for p, q in zip(self._each(a), self._each(b), strict=True)]
        return _shape(offsets, min(a.known, b.known), a.residue + sign * b.residue)

    def _product(self, instruction: Instruction, a: Shape, b: Shape) -> Shape | None:
        right = instruction.operands[1]
        width = WIDTHS[right.type]
        if right.bits is not None:
            factor = (
                1 << right.bits if instruction.op is ops.SHL else signed(right.bits, right.type)
            )
            known = min(a.known + _trailing_zeros(factor, width), width)
            return _shape([offset * factor for offset in a.offsets], known, a.residue * factor)
        if a.offsets or b.offsets:
            return None
        zeros = _trailing_zeros(a.residue, a.known)
        zeros += _trailing_zeros(b.residue, b.known) if instruction.op is ops.MUL else 0
        return Shape((), min(zeros, width))

    def _bitwise(self, instruction: Instruction, a: Shape, *_: Shape) -> Shape | None:
        """If the lanes differ only in known bits, each lane's result can be worked out."""
        op, (x, *others) = instruction.op, instruction.operands
        constants = [other.bits for other in others if other.bits is not None]
        known = min(a.known, WIDTHS[x.type] - 1)
        if len(constants) < len(others) or (lows := a.low_parts(known)) is None:
            return None
        first, *lanes = (
            op.evaluate(x.type, [n, *constants]) or 0 for n in (a.residue % (1 << known), *lows)
        )
        if op in (ops.LSHR, ops.ASHR):
            known = max(0, known - constants[0])
        elif op is ops.AND:
            known = max(known, _trailing_zeros(constants[0], WIDTHS[x.type]))
        return _shape([lane - first for lane in lanes], known, first)

    def _truncation(self, instruction: Instruction, a: Shape) -> Shape | None:
        width = WIDTHS[instruction.results[0].type]
        return _shape(list(a.offsets), min(a.known, width), a.residue) if width >= 32 else None

    def _division(self, instruction: Instruction, a: Shape, divisor: Shape) -> Shape | None:
        """All lanes have one quotient if they lie in one aligned run that divides the divisor."""
        known = min(a.known, _trailing_zeros(divisor.residue, divisor.known))
        if divisor.offsets or a.low_parts(known) is None:
            return None
        return UNIFORM if instruction.op is ops.UDIV else _shape(list(a.offsets), known, a.residue)

    def _comparison(self, instruction: Instruction, a: Shape, bound: Shape) -> Shape | None:
        known = min(a.known, _trailing_zeros(bound.residue, bound.known), 31)
        return UNIFORM if not bound.offsets and a.low_parts(known) is not None else None

    def _selection(
        self, instruction: Instruction, condition: Shape, a: Shape, b: Shape
    ) -> Shape | None:
        return None if condition.offsets else self.join(a, b)


_RULES: dict[Operation, Callable[..., Shape | None]] = {
    **dict.fromkeys((ops.ADD, ops.SUB), Shapes._sum),
    **dict.fromkeys((ops.MUL, ops.SHL), Shapes._product),
    **dict.fromkeys(
        (ops.AND, ops.OR, ops.XOR, ops.LSHR, ops.ASHR, ops.ZEXT, ops.SEXT), Shapes._bitwise
    ),
    **dict.fromkeys((ops.UDIV, ops.UREM), Shapes._division),
    **dict.fromkeys((ops.ICMP_ULT, ops.ICMP_UGE, ops.ICMP_SLT, ops.ICMP_SGE), Shapes._comparison),
    ops.TRUNC: Shapes._truncation,
    ops.SELECT: Shapes._selection,
}
