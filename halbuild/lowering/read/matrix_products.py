"""A subgroup's product of cooperative matrices, by the machine's instruction or by shuffles."""

from collections.abc import Sequence
from functools import partial

from halbuild.lowering.ir import (
    WIDTHS,
    FragmentLayout,
    Product,
    Type,
    Value,
    is_float,
    ops,
)
from halbuild.lowering.read import small_floats
from halbuild.lowering.read.arithmetic import CONVERSIONS, resize_float
from halbuild.lowering.read.data import Unsupported, Vector
from halbuild.lowering.read.fragments import Fragment, LaneArithmetic
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.invocations import Invocation
from halbuild.lowering.read.matrix_unit import MatrixUse
from halbuild.lowering.read.types import Types
from halbuild.spirv.enums import Op
from halbuild.spirv.floats import BFLOAT16

_RESULT_IS_SIGNED, SATURATES = 1 << 3, 1 << 4
"""The three bits below these in a product's operands say whether A, B and C are signed."""


class Products:
    def __init__(self, types: Types, invocation: Invocation, hardware: Hardware) -> None:
        self._types, self._invocation = types, invocation
        self._b, self._unit = invocation.b, hardware.matrices

    def multiply(self, ids: Sequence[int], matrices: Sequence[Fragment], flags: int) -> Vector:
        """The types of A, B, C and the result give only the elements' types, and not the shape."""
        b, signs = self._b, [bool(flags >> bit & 1) for bit in range(len(matrices))]
        shape = matrices[2].layout.rows, matrices[2].layout.columns, matrices[0].layout.columns
        own, wide = self._products(ids, shape, (signs[0], signs[1]))
        tile = self._unit.instruction_for(own, wide)
        types = [(tile or wide).factor] * 2 + [(tile or wide).accumulator]
        left, right, addend = (
            matrix.map(partial(self._widened, id, to=to, signed=signed))
            for matrix, id, to, signed in zip(matrices, ids, types, signs, strict=False)
        )
        saturates = flags & SATURATES and not is_float(wide.accumulator)
        start = addend.map(lambda x: b.bits(x.type, 0)) if saturates else addend
        lanes = LaneArithmetic(b, self._invocation.lane)
        if tile:
            sums = lanes.tiled(tile, self._layouts(tile), (left, right, start))
        else:
            sums = lanes.multiplied(left, right, start)
        sums = tuple(self._narrowed(ids[3], x) for x in sums)
        if not saturates:
            return sums
        add = ops.SADD_SAT if flags & _RESULT_IS_SIGNED else ops.UADD_SAT
        pairs = zip(sums, addend.elements, strict=True)
        return tuple(b(add, x, b.resize(y, x.type)) for x, y in pairs)

    def _products(
        self, ids: Sequence[int], shape: tuple[int, int, int], signs: tuple[bool, bool]
    ) -> tuple[Product, Product]:
        """For the types of A, B, C and the result, as `MatrixUnit.instruction_for` takes them."""
        types = self._types
        kinds = {types.opcode(types.element(id)) for id in ids}
        if len(kinds) > 1:
            raise Unsupported("products that mix matrices of integers and of floats")
        bits = max(32, *(WIDTHS[types.scalar(id)] for id in ids))
        wide = f"i{bits}" if Op.TypeInt in kinds else "float" if bits == 32 else "double"

        def common(first: int, second: int, small: object) -> Type:
            formats = {(types.scalar(id), types.small_float(id)) for id in (first, second)}
            (type, form), *others = formats
            return wide if others or form not in (None, small) else type

        own = Product(*shape, common(ids[0], ids[1], BFLOAT16), common(ids[2], ids[3], None), signs)
        return own, Product(*shape, wide, wide)

    def _layouts(self, tile: Product) -> list[FragmentLayout]:
        shapes = (tile.m, tile.k), (tile.k, tile.n), (tile.m, tile.n)
        types, lanes = (tile.factor, tile.factor, tile.accumulator), self._invocation.subgroup_size
        return [
            self._unit.layout(*shape, use, WIDTHS[type], lanes)
            for shape, use, type in zip(shapes, MatrixUse, types, strict=True)
        ]

    def _widened(self, type_id: int, x: Value, *, to: Type, signed: bool) -> Value:
        if not is_float(to):
            return self._b.resize(x, to, ops.SEXT if signed else ops.ZEXT)
        form = self._types.small_float(type_id)
        return resize_float(self._b, small_floats.decode(self._b, x, form) if form else x, to)

    def _narrowed(self, type_id: int, x: Value) -> Value:
        if form := self._types.small_float(type_id):
            rounded = small_floats.rounded_to_odd(self._b, x, Op.FConvert)
            return small_floats.encode(self._b, rounded, form, saturate=False)
        conversion = Op.FConvert if is_float(x.type) else Op.UConvert
        return CONVERSIONS[conversion](self._b, x, self._types.scalar(type_id))
