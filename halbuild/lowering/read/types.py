"""SPIR-V's types and constants as trees of scalars, and where those scalars lie in memory."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

from halbuild.lowering.ir import (
    FLOATS,
    WIDTHS,
    FragmentLayout,
    Type,
    Value,
    WorkgroupLayout,
    bytes_of,
    signed,
)
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read import unsupported
from halbuild.lowering.read.data import Data, Unsupported
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.matrix_unit import MatrixUse
from halbuild.model.program import aligned
from halbuild.spirv.binary import Words
from halbuild.spirv.constants import Bits, Constants
from halbuild.spirv.declarations import Decorations
from halbuild.spirv.enums import Decoration, Op, Scope
from halbuild.spirv.floats import FORMATS, MICROSCALING, FloatFormat, ScaledFormat
from halbuild.spirv.grammar import name_of
from halbuild.spirv.reflect import Reflection

_BOOL_IN_MEMORY = "i32"
_LONGEST_RUN = 4
_OF_SCALARS = (Op.TypeVector, Op.TypeMatrix, Op.TypeCooperativeMatrixKHR)
_LONGEST_FRAGMENT, _TILE_SIDE = 2048, 16
# The words of `tensors.TensorLayout` and `TensorView`: for each dimension, and in addition.
_TENSOR_WORDS: dict[int, tuple[int, int]] = {
    Op.TypeTensorLayoutNV: (5, 1),
    Op.TypeTensorViewNV: (2, 4),
}
_MOST_SCALARS = 1 << 20
"""Each scalar of a value that is loaded, stored or passed whole takes its own instructions."""


@dataclass(frozen=True)
class MemoryLocation:
    """A value lies in its memory at `offset`, plus each index times its stride."""

    type: int
    offset: int = 0
    indices: tuple[Value, ...] = ()
    strides: tuple[int, ...] = ()
    matrix_stride: int = 0
    row_major: bool = False
    volatile: bool = False
    laid_out: bool = False
    """Whether the type's offsets and strides apply. They do only in blocks and at addresses."""
    name: str = ""
    """As `Access.name`."""

    def plus(self, index: Value, stride: int) -> Self:
        return replace(self, indices=(*self.indices, index), strides=(*self.strides, stride))


@dataclass(frozen=True)
class _Packing:
    """A type's layout in memory that is not laid out."""

    size: int
    alignment: int
    offsets: tuple[int, ...] = ()
    """The offsets of a struct's members."""


class Types:
    def __init__(
        self,
        reflection: Reflection,
        builder: Builder,
        refused: Mapping[int, Unsupported],
        hardware: Hardware,
        invocations: int,
    ) -> None:
        self.invocations = invocations
        self._module, self._hardware = reflection.module, hardware
        self._constants = Constants(reflection.module, matrix_length=self.length)
        self._binary, self._b, self._refused = reflection.binary, builder, refused
        self._counts: dict[int, int] = {}
        self._zeros: dict[int, Data] = {}
        self._packings: dict[int, _Packing] = {}

    def __getitem__(self, type_id: int) -> tuple[int, Words]:
        """A type's opcode and operands. Raises `Unsupported` for a type that is not lowered."""
        found = self._module.types.get(type_id)
        if found is None:
            raise unsupported.declaration(self._binary, type_id)
        opcode, operands = found
        if opcode in unsupported.TYPES:
            raise unsupported.instruction(opcode)
        if type_id in self._refused:
            raise self._refused[type_id]
        if opcode == Op.TypeFloat and operands not in FORMATS and operands not in MICROSCALING:
            raise Unsupported(f"the encoding {name_of('FPEncoding', operands[-1])}")
        if opcode in _TENSOR_WORDS:
            (each, more), (_, word, _) = _TENSOR_WORDS[opcode], self._module.constants[operands[0]]
            return Op.TypeVector, (word, each * self._constants.scalar(operands[0]) + more)
        return found

    def opcode(self, type_id: int) -> int:
        return self[type_id][0]

    def pointee(self, type_id: int) -> int:
        """0 for an untyped pointer."""
        _, (_storage, *pointee) = self[type_id]
        return pointee[0] if pointee else 0

    def storage(self, pointer_type: int) -> int:
        return self[pointer_type][1][0]

    def is_pointer(self, type_id: int) -> bool:
        return self.opcode(type_id) in (Op.TypePointer, Op.TypeUntypedPointerKHR)

    def packed_bytes(self, type_id: int) -> int:
        """The stride of an array of a type, where no layout applies."""
        return self._packing(type_id).size

    def element(self, type_id: int) -> int:
        """The element type of an array."""
        _, (element, *_) = self[type_id]
        return element

    def scalar(self, type_id: int) -> Type:
        """The type of a scalar, or of the components of a vector or a matrix."""
        opcode, operands = self[type_id]
        if opcode in _OF_SCALARS:
            return self.scalar(operands[0])
        if opcode == Op.TypeFloat and len(operands) == 1:
            return FLOATS[operands[0]]
        if opcode == Op.TypeInt and f"i{operands[0]}" not in WIDTHS:
            raise Unsupported(f"{operands[0]}-bit integers")
        if opcode in (Op.TypeInt, Op.TypeFloat):  # a float that LLVM lacks is its bits
            return f"i{max(8, operands[0])}"
        if opcode == Op.TypeRuntimeArray:
            self.opcode(operands[0])  # raises first if the elements are unsupported
            raise Unsupported("arrays with no size as values or variables")
        return "i1" if opcode == Op.TypeBool else "i64"  # a pointer

    def in_memory(self, type_id: int) -> Type:
        return _BOOL_IN_MEMORY if (type := self.scalar(type_id)) == "i1" else type

    def small_float(self, type_id: int) -> FloatFormat | None:
        """The format of a float that LLVM lacks, or of a vector or a matrix of them."""
        opcode, operands = self[type_id]
        if opcode in _OF_SCALARS:
            return self.small_float(operands[0])
        return FORMATS.get(operands) if opcode == Op.TypeFloat and len(operands) > 1 else None

    def microscaled(self, type_id: int) -> ScaledFormat | None:
        """The microscaling format of a scalar, or of a vector's components."""
        opcode, operands = self[type_id]
        if opcode in _OF_SCALARS:
            return self.microscaled(operands[0])
        return MICROSCALING.get(operands) if opcode == Op.TypeFloat else None

    def bits(self, type_id: int) -> int:
        """The width of a scalar, or of a vector's components, which may be less than a byte."""
        return form.width if (form := self.microscaled(type_id)) else WIDTHS[self.scalar(type_id)]

    def fragment_layout(self, type_id: int) -> FragmentLayout:
        _, (_component, *ids) = self[type_id]
        scope, rows, columns, use = map(self._constants.scalar, ids)
        unit, lanes = self._hardware.matrices, self._hardware.subgroup_size
        if scope not in (Scope.Subgroup, Scope.Workgroup):
            raise Unsupported(f"cooperative matrices of {name_of('Scope', scope)} scope")
        if self.invocations % lanes:
            raise Unsupported(
                f"cooperative matrices in a workgroup of {self.invocations}, "
                f"which is not a whole number of its subgroups of {lanes}"
            )
        holders = lanes if scope == Scope.Subgroup else self.invocations
        if not 0 < rows * columns <= _LONGEST_FRAGMENT * holders or use > MatrixUse.ACCUMULATOR:
            raise Unsupported(f"cooperative matrices of {rows} by {columns} with the use {use}")
        if scope == Scope.Subgroup:
            return unit.layout(rows, columns, MatrixUse(use), self.bits(type_id), lanes)
        tile = math.gcd(rows, _TILE_SIDE), math.gcd(columns, _TILE_SIDE)
        part = unit.layout(*tile, MatrixUse(use), self.bits(type_id), lanes)
        return WorkgroupLayout.of(rows, columns, self.invocations, part)

    def tensor_settings(self, type_id: int) -> list[int]:
        """A tensor layout's clamp mode; or whether a view has extents, and its permutation."""
        return [*map(self._constants.scalar, self._module.types[type_id][1][1:])]

    def members(self, type_id: int) -> tuple[int, ...] | None:
        """The type of each part of a composite; None for a scalar."""
        opcode, operands = self[type_id]
        if self._scalar_count(type_id) > _MOST_SCALARS:
            raise Unsupported(f"values of more than {_MOST_SCALARS:,} scalars")
        if opcode == Op.TypeStruct:
            return operands
        length = self.length(type_id)
        return (operands[0],) * length if length else None

    def _scalar_count(self, type_id: int) -> int:
        """An empty struct counts as one."""
        if type_id not in self._counts:
            opcode, operands = self[type_id]
            parts = operands if opcode == Op.TypeStruct else ()
            if length := self.length(type_id):
                parts = operands[:1]
            self._counts[type_id] = (length or 1) * sum(map(self._scalar_count, parts)) or 1
        return self._counts[type_id]

    def length(self, type_id: int) -> int:
        """The length of a vector, a matrix, an array or a fragment, and 0 for any other type.

        An array counts at least 1, since a specialisation constant may default to 0.
        """
        opcode, operands = self[type_id]
        if opcode == Op.TypeArray:
            return max(1, self._constants.scalar(operands[1]))
        if opcode == Op.TypeCooperativeMatrixKHR:
            return self.fragment_layout(type_id).length
        return operands[1] if opcode in (Op.TypeVector, Op.TypeMatrix) else 0

    def longest_array(self, type_id: int, *, with_fragments: bool) -> int:
        """The largest number of elements that a chain of array indices can choose from."""
        opcode, operands = self[type_id]
        longest = partial(self.longest_array, with_fragments=with_fragments)
        if opcode == Op.TypeArray or (with_fragments and opcode == Op.TypeCooperativeMatrixKHR):
            return self.length(type_id) * longest(operands[0])
        return max(map(longest, operands), default=1) if opcode == Op.TypeStruct else 1

    def zero(self, type_id: int) -> Data:
        if type_id not in self._zeros:
            members = self.members(type_id)
            self._zeros[type_id] = (
                self._b.bits(self.scalar(type_id), 0)
                if members is None
                else tuple(map(self.zero, members))
            )
        return self._zeros[type_id]

    def constant(self, id: int) -> Data:
        type_id = self._module.constants[id][1]
        self.zero(type_id)  # reports an unsupported type before its constant can fail
        return self._typed(self._constants[id], type_id)

    def _typed(self, bits: Bits, type_id: int) -> Data:
        if isinstance(bits, int):
            return self._b.bits(self.scalar(type_id), bits)
        return tuple(map(self._typed, bits, self.members(type_id) or ()))

    def step(self, place: MemoryLocation, index: Value) -> MemoryLocation:
        """The location of one part."""
        opcode, operands = self[place.type]
        if opcode == Op.TypeStruct:
            if index.bits is None:
                raise Unsupported("pointers that choose between members")
            return self._member(place, index.bits)
        stride = self.stride(place)
        if index.bits is not None:
            number = signed(index.bits, index.type)
            offset, name = place.offset + number * stride, place.name and f"{place.name}[{number}]"
            return replace(place, type=operands[0], offset=offset, name=name)
        name = place.name and f"{place.name}[]"
        return replace(place.plus(index, stride), type=operands[0], name=name)

    def stride(self, place: MemoryLocation) -> int:
        """The distance between the parts of an array, a matrix or a vector."""
        opcode, (part, *_) = self[place.type]
        if opcode == Op.TypeVector:
            return place.matrix_stride if place.row_major else self._packing(part).size
        if opcode == Op.TypeMatrix and place.matrix_stride:
            return bytes_of(self.scalar(part)) if place.row_major else place.matrix_stride
        declared = self._module.decorations(place.type).get(Decoration.ArrayStride)
        return declared[0] if declared and place.laid_out else self._packing(part).size

    def _member(self, place: MemoryLocation, index: int) -> MemoryLocation:
        _, members = self[place.type]
        decorations = self._module.member_decorations(place.type, index)
        layout = decorations if place.laid_out else {}
        declared = layout.get(Decoration.Offset)
        offset = declared[0] if declared else self._packing(place.type).offsets[index]
        (matrix_stride,) = layout.get(Decoration.MatrixStride, (0,))
        return replace(
            place,
            type=members[index],
            offset=place.offset + offset,
            matrix_stride=matrix_stride,
            row_major=bool(matrix_stride) and Decoration.RowMajor in decorations,
            volatile=place.volatile or is_volatile(decorations),
            name=".".join(filter(None, (place.name, self._module.member_name(place.type, index)))),
        )

    def runs(self, place: MemoryLocation) -> Iterator[tuple[MemoryLocation, int]]:
        """Each scalar in a value, or each vector whose scalars are adjacent, with its length."""
        members = self.members(place.type)
        if members is None:
            yield place, 1
        elif self.opcode(place.type) == Op.TypeCooperativeMatrixKHR or (
            self.opcode(place.type) == Op.TypeVector
            and len(members) <= _LONGEST_RUN
            and not place.row_major
        ):
            yield place, len(members)
        else:
            for index in range(len(members)):
                yield from self.runs(self.step(place, self._b.i32(index)))

    def extent(self, type_id: int, *, laid_out: bool = False) -> int:
        """The bytes that a variable takes."""
        return self._end(MemoryLocation(type_id, laid_out=laid_out))

    def _end(self, place: MemoryLocation) -> int:
        opcode, operands = self[place.type]
        if opcode == Op.TypeStruct:
            return max((self._end(self._member(place, i)) for i in range(len(operands))), default=0)
        if length := self.length(place.type):
            last = place.offset + (length - 1) * self.stride(place)
            return self._end(replace(place, type=operands[0], offset=last))
        if opcode == Op.TypeRuntimeArray and place.laid_out:
            return place.offset
        return place.offset + self._packing(place.type).size

    def promised_alignment(self, type_id: int) -> int:
        """As `Access.alignment`, for a whole value. A fragment is aligned to a GPU's register."""
        is_matrix = self.opcode(type_id) == Op.TypeCooperativeMatrixKHR
        return self._packing(type_id).alignment if is_matrix else 1

    def _packing(self, type_id: int) -> _Packing:
        if type_id not in self._packings:
            self._packings[type_id] = self._packed(type_id)
        return self._packings[type_id]

    def _packed(self, type_id: int) -> _Packing:
        opcode, members = self[type_id]
        if length := self.length(type_id):
            element = self._packing(members[0])
            size = element.size * length
            if opcode == Op.TypeCooperativeMatrixKHR:
                return _Packing(size, math.gcd(size, max(4, element.size)))
            whole = opcode == Op.TypeVector and length in (2, 4)  # so that it is one wide load
            return _Packing(size, size if whole else element.alignment)
        if opcode != Op.TypeStruct:
            size = bytes_of(self.in_memory(type_id))
            return _Packing(size, size)
        end, alignment, offsets = 0, 1, []
        for member in map(self._packing, members):
            offsets.append(aligned(end, member.alignment))
            end, alignment = offsets[-1] + member.size, max(alignment, member.alignment)
        return _Packing(aligned(end, alignment), alignment, tuple(offsets))

    def assembled(self, type_id: int, scalars: Iterator[Value]) -> Data:
        """The inverse of `leaves`."""
        if (members := self.members(type_id)) is None:
            return next(scalars)
        return cast(Data, tuple([self.assembled(member, scalars) for member in members]))


def is_volatile(decorations: Decorations) -> bool:
    return Decoration.Volatile in decorations or Decoration.Coherent in decorations
