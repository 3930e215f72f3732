"""The lines of NonSemantic.Shader.DebugInfo, which DXC, Slang and `glslang -gV` write."""

from collections.abc import Iterator, Mapping
from enum import IntEnum

from halbuild.spirv.binary import Binary, Instruction, Words
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Op

_SET = "NonSemantic.Shader.DebugInfo."


class _Debug(IntEnum):
    FUNCTION = 20
    SOURCE = 35
    FUNCTION_DEFINITION = 101
    LINE = 103


class DebugLines:
    def __init__(self, binary: Binary, module: Declarations, strings: Mapping[int, str]) -> None:
        self._binary, self._module, self._strings = binary, module, strings
        self._sets = {id for id, name in strings.items() if name.startswith(_SET)}
        self._declared = {
            (operands[3], operands[1]): operands[4:]
            for opcode, operands in (binary.declarations if self._sets else ())
            if opcode in (Op.ExtInst, Op.ExtInstWithForwardRefsKHR) and operands[2] in self._sets
        }
        """(instruction, id) -> the operands."""
        self.definitions: dict[int, tuple[str, Words]] = {}
        """Each function that has been read -> its name, and the operands of an OpLine for it."""

    def body_instructions(self) -> Iterator[Instruction]:
        """The module's, with an OpLine in place of each DebugLine."""
        for instruction in self._binary.body_instructions():
            opcode, operands = instruction
            if opcode != Op.ExtInst or operands[2] not in self._sets:
                yield instruction
                continue
            match operands[3:]:
                case _Debug.LINE, source, line, *_:
                    if place := self._place(source, line):
                        yield Op.Line, place
                case _Debug.FUNCTION_DEFINITION, described, function, *_:
                    self._define(function, self._declared.get((_Debug.FUNCTION, described), ()))

    def _define(self, function: int, description: Words) -> None:
        match description:
            case name, _type, source, line, *_:
                self.definitions[function] = self._strings.get(name, ""), self._place(source, line)

    def _place(self, source: int, line: int) -> Words:
        """Empty if it is unknown. The validator does not check every version of the set."""
        match self._declared.get((_Debug.SOURCE, source)), self._module.constants.get(line):
            case (file, *_), (Op.Constant, _, (number,)) if file in self._strings and number:
                return file, number, 0
        return ()
