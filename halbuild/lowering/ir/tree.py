"""Values, instructions and control flow.

A body is a list of statements that ends in an `If` or a `Jump`, or in a `Loop`, which is left only
by jumping. Every jump goes forward, to the end of a `Block` around it, and that is where the
invocations that diverged in the block reconverge. A value is visible only after its definition
and inside the same body, so whatever leaves a block does so as one of its results.

    x = c ? a : b;         Block(results=[x], body=[If(c, [Jump(a)], [Jump(b)])])
    while (c) { ... }      Block(body=[Loop(body=[Block(body=[If(c, [Jump], [Jump outer])]), ...])])

If the entry point's SPIR-V has lines, every statement has a `where`.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from halbuild.errors import CompileError, Location
from halbuild.lowering.ir import ops
from halbuild.lowering.ir.fragments import FragmentLayout, Product
from halbuild.lowering.ir.operation import Operation
from halbuild.lowering.ir.scalars import Type
from halbuild.model.layout import Layout
from halbuild.model.module import WorkgroupSize

_FRAMES = 20_000  # SPIR-V allows control flow to nest 1,023 deep


@dataclass(frozen=True, eq=False, slots=True)
class InlinedFunction:
    """One call of a function of the source, or the entry point."""

    name: str
    """The name is empty if the SPIR-V has none."""
    begins: Location
    called_at: "SourceLine | None"


@dataclass(frozen=True, slots=True)
class SourceLine:
    """The line that a statement came from, and the calls by which the entry point got there."""

    path: str
    line: int
    function: InlinedFunction

    @property
    def location(self) -> Location:
        return Location(self.path, self.line)

    def __str__(self) -> str:
        own, function = f"{self.path}:{self.line}", self.function
        if function.called_at is None:
            return own
        return f"{own} in {function.name or 'a function'}, from {function.called_at}"


@dataclass(eq=False, slots=True)
class Value:
    type: Type
    number: int = -1
    """Values are numbered in the order of their definition."""
    bits: int | None = None
    """A constant's bit pattern."""
    source: "Instruction | None" = None


@dataclass(frozen=True, eq=False)
class MemoryObject:
    """A buffer or a variable. An `address` is whatever an access's first index points at."""

    kind: Literal["buffer", "push", "address", "shared", "private", "table"]
    name: str = ""
    """The name of the variable or the block, if the SPIR-V has names."""
    slot: int = 0
    """A buffer's place among the bindings of a dispatch."""
    size: int = 0
    contents: bytes = b""
    constant: bool = False
    """Nothing writes the memory during a dispatch, not even through another binding."""
    restrict: bool = False
    """No other binding overlaps the memory."""


@dataclass(frozen=True)
class Access:
    """Consecutive scalars at `offset`, plus a stride times each of the first operands."""

    memory: MemoryObject
    type: Type
    offset: int
    strides: tuple[int, ...]
    volatile: bool = False
    """Other invocations may write the location with no barrier in between."""
    update: Operation | None = None
    """Gives an atomic's new value, from the old one and the operands."""
    name: str = ""
    """The source's name for the place, with `[]` for each computed index: `lights[].colour`."""
    is_atomic: bool = False
    """Whether a load or a store is an atomic one, which cannot race with other atomics."""
    alignment: int = field(default=1, kw_only=True)
    """What the source promises of the address, beyond what the offset and the strides show."""


@dataclass(frozen=True, kw_only=True)
class MatrixAccess(Access):
    """A whole matrix, from its first element on. `alignment` holds for each of its lines."""

    layout: FragmentLayout
    by_columns: bool
    """Whether the lines in memory are columns."""
    unit: int
    """The bytes that a stride of 1 puts from one line to the next."""


@dataclass(frozen=True)
class Fold:
    """How a subgroup combines its values."""

    op: Operation
    identity: Value
    cluster: int


@dataclass(frozen=True)
class Note:
    text: str
    """The array whose index is checked, a message's format, or a `check`'s complaint."""
    widths: tuple[int, ...] = ()
    """The bits that each value of a message had. A float has 0, and is a double's bits."""


@dataclass(eq=False, slots=True)
class Instruction:
    op: Operation
    operands: tuple[Value, ...]
    results: tuple[Value, ...] = ()
    detail: Access | Fold | Note | Product | None = None
    exact: bool = False
    """Whether the operation must not be fused with another."""
    where: SourceLine | None = None

    @property
    def access(self) -> Access:
        assert isinstance(self.detail, Access)
        return self.detail

    @property
    def note(self) -> Note:
        assert isinstance(self.detail, Note)
        return self.detail

    @property
    def is_pure(self) -> bool:
        """Whether the instruction is safe to run early, twice, or for inactive invocations."""
        if self.op is ops.LOAD:
            return self.access.memory.kind == "push" and not self.operands
        return self.op.is_pure

    @property
    def literal(self) -> int:
        """The instruction's one constant operand, which is an axis or a slot."""
        (operand,) = self.operands
        assert operand.bits is not None
        return operand.bits

    @property
    def indices(self) -> tuple[Value, ...]:
        return self.operands[: len(self.access.strides)]

    @property
    def data(self) -> tuple[Value, ...]:
        return self.operands[len(self.access.strides) :]


@dataclass(eq=False, slots=True)
class Block:
    body: "Body" = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    first_value: int = 0
    """Values from this number on are defined inside."""
    where: SourceLine | None = None


@dataclass(eq=False, slots=True)
class Loop:
    """A loop repeats whenever its body reaches the end, with `following` as the parameters."""

    body: "Body" = field(default_factory=list)
    parameters: list[Value] = field(default_factory=list)
    initial: list[Value] = field(default_factory=list)
    following: list[Value] = field(default_factory=list)
    first_value: int = 0
    unroll: bool | None = None
    where: SourceLine | None = None


@dataclass(eq=False, slots=True)
class If:
    condition: Value
    then: "Body" = field(default_factory=list)
    otherwise: "Body" = field(default_factory=list)
    first_value: int = 0
    where: SourceLine | None = None
    is_likely: bool = False
    """Whether `otherwise` is so rare that it should take no registers from the code around it."""


@dataclass(eq=False, slots=True)
class Jump:
    target: Block
    values: list[Value] = field(default_factory=list)
    where: SourceLine | None = None


Construct = Block | Loop | If
Statement = Instruction | Construct | Jump
Body = list[Statement]


@dataclass(frozen=True)
class ScalarKernel:
    body: Body
    workgroup_size: WorkgroupSize
    layout: Layout
    subgroup_size: int
    where: SourceLine | None = None
    """The line at which the entry point begins."""
    unprinted: tuple[SourceLine | None, ...] = ()
    """The line of each message that was left out, because the kernel is not checked."""
    in_squares: bool = False
    """Whether each four of `local_index` run a square of 2 by 2 invocations, and not a row."""

    @property
    def invocations(self) -> int:
        return math.prod(self.workgroup_size)

    def instructions(self) -> Iterator[Instruction]:
        return (s for s in walk(self.body) if isinstance(s, Instruction))

    def barriers(self) -> list[Instruction]:
        return [
            instruction for instruction in self.instructions() if instruction.op.needs_workgroup
        ]

    def uses_subgroups(self) -> bool:
        return any(i.op.needs_subgroup or i.op.is_on_matrices for i in self.instructions())

    def memories(self) -> list[MemoryObject]:
        details = (instruction.detail for instruction in self.instructions())
        return list(dict.fromkeys(d.memory for d in details if isinstance(d, Access)))


def bodies(statement: Statement) -> tuple[Body, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, Block | Loop) else ()


def walk(body: Body) -> Iterator[Statement]:
    """Every statement, in the order of the program."""
    pending = body[::-1]
    while pending:
        yield (statement := pending.pop())
        if type(statement) is not Instruction:
            for inner in reversed(bodies(statement)):
                pending += reversed(inner)


def has_barrier(body: Body) -> bool:
    return any(isinstance(s, Instruction) and s.op is ops.BARRIER for s in walk(body))


def jumps_to(body: Body, block: Block) -> bool:
    return any(isinstance(s, Jump) and s.target is block for s in walk(body))


def size_of(body: Body) -> int:
    """The number of statements."""
    return sum(1 for _ in walk(body))


def falls_through(body: Body) -> bool:
    return not body or isinstance(body[-1], Instruction | Block)


@contextmanager
def deep_stack() -> Iterator[None]:
    """Raise the recursion limit, since a chain of `else if` nests as deeply as it is long."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    except RecursionError:
        raise CompileError(
            "the kernel's calls and branches nest too deeply", about="source"
        ) from None
    finally:
        sys.setrecursionlimit(limit)
