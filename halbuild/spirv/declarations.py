"""An index of what a module declares before its first function."""

from collections import defaultdict
from typing import cast

from msgspec import Struct

from halbuild.model.layout import Dtype
from halbuild.spirv.binary import Binary, Words, decode_string
from halbuild.spirv.enums import Decoration, Op

Decorations = dict[int, Words]


class EntryPointDeclaration(Struct, frozen=True):
    model: int
    function: int
    name: str


class Variable(Struct, frozen=True):
    id: int
    storage: int
    pointee: int
    initializer: int | None
    pointer_type: int


# Any other type or constant is left out, so that no reader takes it for one that it knows.
_TYPES = frozenset(
    (
        *range(Op.TypeVoid, Op.TypeFunction + 1),
        *map(int, (Op.TypeUntypedPointerKHR, Op.TypeTensorLayoutNV, Op.TypeTensorViewNV)),
        *map(int, (Op.TypeCooperativeMatrixKHR, Op.TypeTensorARM, Op.TypeAccelerationStructureKHR)),
    )
)
_CONSTANTS = frozenset(
    (
        *range(Op.ConstantTrue, Op.SpecConstantOp + 1),
        *map(int, (Op.Undef, Op.ConstantCompositeReplicateEXT)),
        int(Op.SpecConstantCompositeReplicateEXT),
    )
)
_FLOAT_ENCODINGS: dict[Words, Dtype] = {(0,): "bf16", (4214,): "f8", (4215,): "f8"}


class Declarations:
    """Types, constants, variables and their annotations, by id. The module must be valid."""

    def __init__(self, binary: Binary) -> None:
        by_opcode: defaultdict[int, list[Words]] = defaultdict(list)
        self.types: dict[int, tuple[int, Words]] = {}
        """id -> (opcode, operands after the id), in the module's order."""
        self.constants: dict[int, tuple[int, int, Words]] = {}
        """id -> (opcode, type, operands after the id), in the module's order."""
        for opcode, operands in binary.declarations:
            if opcode in _CONSTANTS:
                self.constants[operands[1]] = opcode, operands[0], operands[2:]
            elif opcode in _TYPES:
                self.types[operands[0]] = opcode, operands[1:]
            else:
                by_opcode[opcode].append(operands)

        self.capabilities = [operands[0] for operands in by_opcode[Op.Capability]]
        self.extensions = [decode_string(operands)[0] for operands in by_opcode[Op.Extension]]
        # glslang imports AMD's instructions without declaring their extensions.
        imports = (decode_string(operands[1:])[0] for operands in by_opcode[Op.ExtInstImport])
        self.extensions += (name for name in imports if name.startswith("SPV_"))
        self.entries = [
            EntryPointDeclaration(model, function, decode_string(rest)[0])
            for model, function, *rest in by_opcode[Op.EntryPoint]
        ]
        self.modes = {
            (operands[0], operands[1]): operands[2:]
            for operands in by_opcode[Op.ExecutionMode] + by_opcode[Op.ExecutionModeId]
        }
        """(function, execution mode) -> its operands."""
        self.variables = {
            id: Variable(
                id, storage, self.types[pointer][1][1], next(iter(initializer), None), pointer
            )
            for pointer, id, storage, *initializer in by_opcode[Op.Variable]
        }
        for pointer, id, storage, *rest in by_opcode[Op.UntypedVariableKHR]:
            if rest:  # In Vulkan only a descriptor heap lacks a data type, and it has no binding.
                value = next(iter(rest[1:]), None)
                self.variables[id] = Variable(id, storage, rest[0], value, pointer)

        self._names = {operands[0]: operands for operands in by_opcode[Op.Name]}
        self._member_names = {operands[:2]: operands for operands in by_opcode[Op.MemberName]}
        self._decorations: defaultdict[Words, Decorations] = defaultdict(dict)
        for operands in by_opcode[Op.Decorate]:
            self._decorations[operands[:1]][operands[1]] = operands[2:]
        for operands in by_opcode[Op.MemberDecorate]:
            self._decorations[operands[:2]][operands[2]] = operands[3:]

    def name(self, id: int) -> str:
        return decode_string(self._names.get(id, ())[1:])[0]

    def member_name(self, struct: int, member: int) -> str:
        return decode_string(self._member_names.get((struct, member), ())[2:])[0]

    def decorations(self, id: int) -> Decorations:
        return self._decorations.get((id,), {})

    def member_decorations(self, struct: int, member: int) -> Decorations:
        return self._decorations.get((struct, member), {})

    def is_qualified(self, variable: int, type_id: int, decoration: Decoration) -> bool:
        """Whether a decoration is on a variable, or on every member of its block."""
        if decoration in self.decorations(variable):
            return True
        opcode, members = self.types[type_id]
        each = (self.member_decorations(type_id, member) for member in range(len(members)))
        return opcode == Op.TypeStruct and all(decoration in own for own in each)

    def has_decoration(self, decoration: Decoration) -> bool:
        """Whether any id or member has it."""
        return any(decoration in each for each in self._decorations.values())

    def decorated(self, decoration: Decoration) -> dict[int, int]:
        """Each id that has a decoration with one operand -> that operand."""
        return {
            subject[0]: decorations[decoration][0]
            for subject, decorations in self._decorations.items()
            if decoration in decorations and len(subject) == 1
        }

    def dtype(self, type_id: int) -> Dtype | None:
        """The name of a scalar type; None for any other. A device address counts as a `u64`."""
        match self.types.get(type_id):
            case Op.TypeBool, _:
                return "bool"
            case Op.TypeInt, (width, signed):
                return cast(Dtype, f"{'i' if signed else 'u'}{width}")
            case Op.TypeFloat, (4 | 6, _):  # A host gives such a constant as a byte of its bits.
                return "u8"
            case Op.TypeFloat, (width, *encoding):
                return _FLOAT_ENCODINGS.get(tuple(encoding)) or cast(Dtype, f"f{width}")
            case Op.TypePointer | Op.TypeUntypedPointerKHR, _:
                return "u64"
        return None
