"""A module's functions as basic blocks, with the analyses that the reader needs in advance."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from halbuild.lowering.read.debug_lines import DebugLines
from halbuild.spirv.binary import Binary, Instruction, Words, decode_string
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Glsl, Op

_TERMINATORS = frozenset(
    (Op.Branch, Op.BranchConditional, Op.Switch, Op.Return, Op.ReturnValue, Op.Unreachable)
)
_MERGES = frozenset((Op.LoopMerge, Op.SelectionMerge))
_DERIVED_POINTERS = frozenset((Op.AccessChain, Op.InBoundsAccessChain, Op.CopyObject))
_STORES = frozenset((Op.Store, Op.CopyMemory))
_STRUCTURE = frozenset(
    (Op.Function, Op.FunctionParameter, Op.Label, Op.Phi, *_MERGES, *_TERMINATORS)
)


@dataclass(eq=False)
class BasicBlock:
    label: int
    phis: list[Words] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    merge: Instruction = (Op.Nop, ())
    terminator: Instruction = (Op.Unreachable, ())

    @property
    def lines(self) -> list[Words]:
        return [operands for opcode, operands in self.instructions if opcode == Op.Line]


@dataclass(eq=False)
class SpirvFunction:
    parameters: list[int] = field(default_factory=list)
    blocks: dict[int, BasicBlock] = field(default_factory=dict)
    name: str = ""
    line: Words = ()
    """As an OpLine's operands: where the function begins, or else the first line in it."""

    @property
    def entry(self) -> BasicBlock:
        return next(iter(self.blocks.values()))

    def successors(self, label: int) -> list[int]:
        opcode, operands = self.blocks[label].terminator
        if opcode == Op.Switch:  # a literal that looks like a label only adds a block that is dead
            return [word for word in operands[1:] if word in self.blocks]
        if opcode == Op.BranchConditional:
            return list(operands[1:3])
        return [operands[0]] if opcode == Op.Branch else []

    def reachable(self, start: int, stops: set[int]) -> set[int]:
        found, pending = {start}, [start]
        while pending:
            new = set(self.successors(pending.pop())) - stops - found
            found |= new
            pending += new
        return found


class Functions:
    def __init__(self, binary: Binary, module: Declarations) -> None:
        self._functions: dict[int, SpirvFunction] = {}
        self._variables: dict[int, int] = {}
        """A pointer -> the variable or parameter that it points into."""
        self._written: dict[SpirvFunction, set[int]] = {}
        self.cross_block_ids: set[int] = set()
        """The ids that may be used in another block than their own."""
        self.indexed: set[int] = set()
        """The variables and parameters into which some index is computed."""
        self.input_types: dict[int, int] = {}
        """The type of each parameter and phi."""
        self.strings = {
            operands[0]: decode_string(operands[1:])[0]
            for opcode, operands in binary.declarations
            if opcode in (Op.String, Op.ExtInstImport)
        }
        """The names of files and of instruction sets."""
        self._parse(binary, module)

        stored = self._stored_ids()
        self.assigned = set(stored)
        self.constant_values = {
            variable: first
            for variable, (first, *others) in stored.items()
            if not others and first in module.constants
        }
        """Variable -> the constant stored in it, where that is its only store."""

    def __getitem__(self, id: int) -> SpirvFunction:
        return self._functions[id]

    def written_in(self, function: SpirvFunction, labels: set[int]) -> set[int]:
        """The variables and parameters that some blocks may write, also through calls."""
        return {
            variable
            for label in labels
            for opcode, operands in function.blocks[label].instructions
            for variable in self._writes(opcode, operands)
        }

    def _stored_ids(self) -> dict[int, list[int]]:
        """Variable -> for each write, the id that becomes its whole contents, or else 0."""
        stored = defaultdict(list)
        for function in self._functions.values():
            for block in function.blocks.values():
                for opcode, operands in block.instructions:
                    for variable in self._writes(opcode, operands):
                        is_whole = opcode == Op.Store and operands[0] == variable
                        stored[variable].append(operands[1] if is_whole else 0)
        return stored

    def _writes(self, opcode: int, operands: Words) -> list[int]:
        if opcode in _STORES:
            pointers = [operands[0]]
        elif opcode == Op.ExtInst and operands[3] in (Glsl.Modf, Glsl.Frexp):
            pointers = list(operands[5:6])
        elif opcode == Op.FunctionCall:
            callee = self._functions[operands[2]]
            if callee not in self._written:
                self._written[callee] = set()  # A function that nothing reaches may recurse.
                self._written[callee] = self.written_in(callee, set(callee.blocks))
            own = {o[1] for op, o in callee.entry.instructions if op == Op.Variable}
            arguments = dict(zip(callee.parameters, operands[3:], strict=True))
            pointers = [arguments.get(id, id) for id in self._written[callee] - own]
        else:
            return []
        return [self._variables.get(pointer, pointer) for pointer in pointers]

    def _parse(self, binary: Binary, module: Declarations) -> None:
        # What lies between a terminator and the next label goes into a block of no function.
        function = SpirvFunction()
        block = BasicBlock(0, instructions=list(binary.declarations[-1:]))
        mentions: Counter[int] = Counter()
        words: set[int] = set()
        debug = DebugLines(binary, module, self.strings)
        for instruction in debug.body_instructions():
            opcode, operands = instruction
            if opcode == Op.Line and not operands[1]:
                continue
            if opcode not in _STRUCTURE:
                block.instructions.append(instruction)
                if opcode in _DERIVED_POINTERS:
                    self._variables[operands[1]] = self._variables.get(operands[2], operands[2])
                    if not all(index in module.constants for index in operands[3:]):
                        self.indexed.add(self._variables[operands[1]])
            elif opcode == Op.Function:
                # glslang puts the parameters' types after the name, as in `scale(f1;`.
                name = module.name(operands[1]).partition("(")[0]
                function = self._functions[operands[1]] = SpirvFunction(name=name)
                function.line = next((line for line in reversed(block.lines) if line[1]), ())
            elif opcode == Op.FunctionParameter:
                function.parameters.append(operands[1])
                self.input_types[operands[1]] = operands[0]
            elif opcode == Op.Label:
                block = function.blocks[operands[0]] = BasicBlock(operands[0])
                words = set()
            elif opcode == Op.Phi:
                block.phis.append(operands)
                self.input_types[operands[1]] = operands[0]
                self.cross_block_ids.update(operands[1:])
            elif opcode in _MERGES:
                block.merge = instruction
            else:
                block.terminator = instruction
                mentions.update(words.union(operands))
                block = BasicBlock(0)
            if opcode != Op.Line:
                words.update(operands)
            elif block.label and not function.line:
                function.line = operands
        self.cross_block_ids.update(id for id, count in mentions.items() if count > 1)
        for id, function in self._functions.items():
            name, line = debug.definitions.get(id, ("", ()))
            function.name, function.line = name or function.name, line or function.line
