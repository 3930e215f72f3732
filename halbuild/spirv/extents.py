"""How far the types of a block reach, by their explicit layout."""

from itertools import pairwise

from halbuild.model.layout import dtype_bytes
from halbuild.spirv.constants import Constants
from halbuild.spirv.declarations import Declarations, Decorations
from halbuild.spirv.enums import Decoration, Op


class Extents:
    def __init__(self, module: Declarations, constants: Constants) -> None:
        self._module, self._constants = module, constants

    def fixed_bytes(self, type_id: int, member: Decorations | None = None) -> int:
        """Where a type's last scalar ends, without any array whose length the host chooses.
        `member` has the strides of a matrix."""
        module, member = self._module, member or {}
        if dtype := module.dtype(type_id):
            return dtype_bytes(dtype)
        match module.types.get(type_id):
            case Op.TypeStruct, _:
                return max(
                    (end for start, end, _ in self._members(type_id) if end > start), default=0
                )
            case Op.TypeVector, (element, count):
                return count * self.fixed_bytes(element)
            case Op.TypeMatrix, (column, columns):
                element, rows = module.types[column][1]
                lines, length = (
                    (rows, columns) if Decoration.RowMajor in member else (columns, rows)
                )
                (stride,) = member.get(Decoration.MatrixStride, (0,))
                return (lines - 1) * stride + length * self.fixed_bytes(element)
            case Op.TypeArray, (element, length):
                (stride,) = module.decorations(type_id).get(Decoration.ArrayStride, (0,))
                return (self._constants.scalar(length) - 1) * stride + self.fixed_bytes(
                    element, member
                )
        return 0

    def fault(self) -> str | None:
        """What specialising the lengths of arrays has broken. The compiler chose every offset and
        stride for their defaults."""
        if self.bad_length():
            return "an array whose length is not positive"
        for id, (opcode, operands) in self._module.types.items():
            stride = self._module.decorations(id).get(Decoration.ArrayStride)
            is_array = opcode in (Op.TypeArray, Op.TypeRuntimeArray)
            if is_array and stride and self.fixed_bytes(operands[0]) > stride[0]:
                return "an array whose elements overlap"
            if opcode == Op.TypeStruct:
                for (_, end, index), (start, _, _) in pairwise(self._members(id)):
                    if end > start:
                        name = self._module.member_name(id, index)
                        return f"a member{name and f' {name!r}'} that overlaps the next one"
        return None

    def bad_length(self) -> int | None:
        """The id of the first constant that gives an array a length which is not positive."""
        types = self._module.types.values()
        lengths = (operands[1] for opcode, operands in types if opcode == Op.TypeArray)
        return next((id for id in lengths if not 0 < self._constants.scalar(id) < 2**31), None)

    def _members(self, struct: int) -> list[tuple[int, int, int]]:
        """The start, the end and the index of each member that has an offset, in that order."""
        members = []
        for index, type_id in enumerate(self._module.types[struct][1]):
            decorations = self._module.member_decorations(struct, index)
            for start in decorations.get(Decoration.Offset, ()):
                members.append((start, start + self.fixed_bytes(type_id, decorations), index))
        return sorted(members)
