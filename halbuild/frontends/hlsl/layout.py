"""The offsets and strides in buffers and push constants, by DXC's default rules.

Those are std140 for uniform buffers and std430 for the rest, except that a vector needs only its
scalar's alignment unless it would straddle 16 bytes. glslang applies that exception to some
offsets and to no size, and it ignores `row_major` in the struct of a `ConstantBuffer`.
"""

from typing import NamedTuple

from halbuild.errors import Diagnostic
from halbuild.frontends.hlsl.attributes import literal_argument
from halbuild.frontends.hlsl.bindings import GLOBALS, declaration_of
from halbuild.frontends.hlsl.program import Declaration, ShaderProgram, ShaderType
from halbuild.spirv.binary import Binary, Words
from halbuild.spirv.enums import Decoration, Op, StorageClass
from halbuild.spirv.reflect import Reflection

_VECTOR = 16
_BLOCK_STORAGE = (StorageClass.Uniform, StorageClass.StorageBuffer, StorageClass.PushConstant)


class _Footprint(NamedTuple):
    size: int
    alignment: int


class BufferLayout:
    def __init__(self, binary: Binary, program: ShaderProgram) -> None:
        self.warnings: list[Diagnostic] = []
        self.changed_strides: dict[ShaderType, int] = {}
        """The structured buffers' element types whose strides glslang had wrong."""
        self._reflection = Reflection(binary)
        self._module = module = self._reflection.module
        self._program = program
        self._least = 1
        """The least alignment of an array, a matrix or a struct in the current block."""
        self._decorations: dict[Words, Words] = {}
        """A type or a member, and one of glslang's decorations on it -> the one to have instead."""
        for variable in module.variables.values():
            if variable.storage in _BLOCK_STORAGE:
                declaration = declaration_of(module, variable.id, program)
                if declaration and not _is_laid_out_for_glslang(declaration):
                    self._block(variable.pointee, variable.storage, declaration)

    def binary(self) -> Binary:
        def replaced(opcode: int, operands: Words) -> Words:
            length = 2 if opcode == Op.Decorate else 3 if opcode == Op.MemberDecorate else 0
            new = self._decorations.get(operands[:length]) if length else None
            return operands[: length - 1] + new if new else operands

        binary = self._reflection.binary
        return binary.with_declarations(
            (op, replaced(op, rest)) for op, rest in binary.declarations
        )

    def _block(self, type: int, storage: int, declaration: Declaration) -> None:
        module, element = self._module, declaration.type.without_arrays.element
        while module.types[type][0] != Op.TypeStruct:  # an array of buffers
            type = module.types[type][1][0]
        is_storage = Decoration.BufferBlock in module.decorations(type)
        self._least = _VECTOR if storage == StorageClass.Uniform and not is_storage else 1
        members = declaration.members
        if module.name(type) == GLOBALS:
            members = self._program.variables
        elif declaration.type.name in self._program.structs:  # push constants
            members = self._program.structs[declaration.type.name]
        elif element and declaration.type.without_arrays.name == "ConstantBuffer":
            members = self._program.structs.get(element.name, [])
        self._struct(type, members)
        first = module.types[type][1][0]
        stride = self._changed((first,), Decoration.ArrayStride)
        if element and stride and module.types[first][0] == Op.TypeRuntimeArray:
            self.changed_strides[element] = stride[1]
        if storage == StorageClass.PushConstant and element:
            self._warn_of_moves(type, members)

    def _warn_of_moves(self, type: int, members: list[Declaration]) -> None:
        """glslc takes this spelling of push constants too, so a host may expect its offsets."""
        for index, member in enumerate(members):
            moved = self._changed((type, index), Decoration.Offset)
            if moved and "vk::offset" not in member.attributes:
                old, new = moved
                message = (
                    f"'{member.name}' is at byte {new} as with DXC, not at {old} as with glslc"
                )
                hint = f"say which you mean: [[vk::offset({new})]] or [[vk::offset({old})]]"
                self.warnings.append(self._program.tokens.message(member.at, message, hint))
                return

    def _changed(self, subject: Words, decoration: Decoration) -> tuple[int, int] | None:
        """glslang's value and the new one, if they differ."""
        if not (new := self._decorations.get((*subject, decoration))):
            return None
        module = self._module
        old = module.member_decorations(*subject) if subject[1:] else module.decorations(*subject)
        return (old[decoration][0], new[1]) if old[decoration] != new[1:] else None

    def _struct(self, type: int, declared: list[Declaration]) -> _Footprint:
        module, tokens = self._module, self._program.tokens
        by_name = {each.name: each for each in declared}
        is_packed = any({"packoffset", "register"} & each.suffixes.keys() for each in declared)
        offset, alignment = 0, self._least
        for index, member_type in enumerate(module.types[type][1]):
            member = by_name.get(module.member_name(type, index))
            decorations = module.member_decorations(type, index)
            # A row of HLSL's is a column of SPIR-V's.
            by_rows = Decoration.RowMajor in decorations
            if member:
                said = member.qualifiers & {"row_major", "column_major"}
                if packing := min(said, default=tokens.packing(member.at)):
                    by_rows = packing == "column_major"
            footprint = self._footprint(member_type, (type, index), by_rows)
            offset = self._aligned(offset, member_type, footprint)
            if member and "vk::offset" in member.attributes:
                offset = literal_argument(tokens, member.attributes["vk::offset"])
            elif is_packed or (member and "offset" in member.qualifiers):
                offset = decorations[Decoration.Offset][0]
            self._decorations[type, index, Decoration.Offset] = Decoration.Offset, offset
            offset, alignment = offset + footprint.size, max(alignment, footprint.alignment)
        return _Footprint(_rounded(offset, alignment), alignment)

    def _aligned(self, offset: int, type: int, footprint: _Footprint) -> int:
        opcode, operands = self._module.types[type]
        if opcode != Op.TypeVector:
            return _rounded(offset, footprint.alignment)
        scalar = footprint.size // operands[1]
        offset = _rounded(offset, scalar if scalar <= 4 else footprint.alignment)
        straddles = offset // _VECTOR != (offset + footprint.size - 1) // _VECTOR
        return _rounded(offset, _VECTOR) if straddles else offset

    def _footprint(self, type: int, member: Words, by_rows: bool) -> _Footprint:
        """A matrix's decorations go on the `member` that holds it."""
        match self._module.types[type]:
            case Op.TypeStruct, _:
                name = self._module.name(type).rpartition("::")[2]
                return self._struct(type, self._program.structs.get(name, []))
            case Op.TypeVector, (scalar, count):
                return _vector(self._footprint(scalar, member, by_rows).size, count)
            case Op.TypeMatrix, (column, columns):
                scalar, rows = self._module.types[column][1]
                count, length = (rows, columns) if by_rows else (columns, rows)
                vector = _vector(self._footprint(scalar, member, by_rows).size, length)
                stride = max(vector.alignment, self._least)
                major = Decoration.RowMajor if by_rows else Decoration.ColMajor
                for old in (Decoration.RowMajor, Decoration.ColMajor):
                    self._decorations[*member, old] = (major,)
                self._decorations[*member, Decoration.MatrixStride] = (
                    Decoration.MatrixStride,
                    stride,
                )
                return _Footprint(count * stride, stride)
            case Op.TypeArray | Op.TypeRuntimeArray, (element, *length_id):
                footprint = self._footprint(element, member, by_rows)
                alignment = max(footprint.alignment, self._least)
                stride = _rounded(footprint.size, alignment)
                self._decorations[type, Decoration.ArrayStride] = Decoration.ArrayStride, stride
                count = sum(map(self._reflection.constants.scalar, length_id))
                return _Footprint(count * stride, alignment)
            case _, (width, *_):
                return _Footprint(width // 8, width // 8)
        raise AssertionError("a buffer holds only numbers")


def _is_laid_out_for_glslang(declaration: Declaration) -> bool:
    """DXC has neither `layout(...)` nor a cbuffer of push constants."""
    is_push = "vk::push_constant" in declaration.attributes and declaration.type.name == "cbuffer"
    return is_push or bool(declaration.qualifiers & {"push_constant", "scalar", "std140", "std430"})


def _vector(scalar: int, count: int) -> _Footprint:
    return _Footprint(scalar * count, scalar * (4 if count == 3 else count))


def _rounded(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
