"""The type of each value in a module."""

from collections.abc import Iterable
from itertools import chain

from halbuild.spirv.binary import Binary, Instruction
from halbuild.spirv.enums import Op
from halbuild.spirv.grammar import names_of


class ValueTypes:
    """Unlike `Declarations`, this knows every kind of type, if only by its id."""

    def __init__(self, binary: Binary, body: Iterable[Instruction]) -> None:
        names = names_of("Op")
        self._pointers: dict[int, int] = {}
        types, values = set(), []
        for opcode, operands in binary.declarations:
            if (name := names.get(opcode, "")).startswith("Type"):
                types.add(operands[0])
                if opcode in (Op.TypePointer, Op.TypeUntypedPointerKHR):
                    self._pointers[operands[0]] = operands[1]
            elif name.startswith(("Constant", "SpecConstant", "Undef")) or "Variable" in name:
                values.append((opcode, operands))
        # In a function, only an instruction with a result has a type as its first operand.
        self.of = {o[1]: o[0] for _, o in chain(values, body) if len(o) > 1 and o[0] in types}
        """A value's id -> its type's."""

    def storage(self, pointer: int) -> int:
        return self._pointers[self.of[pointer]]
