"""The IR between the reader and the emitters: one function, of scalars, in structured SSA.

A body is a list of statements that ends in an `If` or a `Jump`, or in a `Loop`, which is left only
by jumping. Every jump goes forward, to the end of a `Block` around it, and that is where the
invocations that diverged in the block reconverge. A value is visible only after its definition
and inside the same body, so whatever leaves a block does so as one of its results.

    x = c ? a : b;         Block(results=[x], body=[If(c, [Jump(a)], [Jump(b)])])
    while (c) { ... }      Block(body=[Loop(body=[Block(body=[If(c, [Jump], [Jump outer])]), ...])])
"""

import math
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from halbuild.errors import CompileError, Location
from halbuild.model.layout import Layout
from halbuild.model.module import WorkgroupSize

Type = str
"""LLVM's name for a scalar type."""

FLOATS: dict[int, Type] = {16: "half", 32: "float", 64: "double"}
WIDTHS: dict[Type, int] = {
    **{f"i{width}": width for width in (1, 8, 16, 32, 64, 128)},
    **{type: width for width, type in FLOATS.items()},
}
_STRUCT_CODES: dict[Type, str] = {"half": "<e", "float": "<f", "double": "<d"}
_FRAMES = 20_000  # SPIR-V allows control flow to nest 1,023 deep


def is_float(type: Type) -> bool:
    return type in _STRUCT_CODES


def bytes_of(type: Type) -> int:
    return WIDTHS[type] // 8


def wrapped(number: int, type: Type) -> int:
    """An integer truncated to the width of a type."""
    return number % (1 << WIDTHS[type])


def signed(bits: int, type: Type) -> int:
    sign = 1 << (WIDTHS[type] - 1)
    return (wrapped(bits, type) ^ sign) - sign


def float_bits(number: float, type: Type) -> int:
    """The bit pattern of the nearest float of a type."""
    return int.from_bytes(struct.pack(_STRUCT_CODES[type], number), "little")


def float_value(bits: int, type: Type) -> float:
    (number,) = struct.unpack(_STRUCT_CODES[type], bits.to_bytes(bytes_of(type), "little"))
    return float(number)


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
    update: str = ""
    """The operation of an atomic, as `atomicrmw` names it, or `cmpxchg`."""


@dataclass(frozen=True)
class Fold:
    """How a subgroup combines its values."""

    op: str
    identity: Value
    cluster: int


@dataclass(eq=False, slots=True)
class Instruction:
    """`op` is a row of `emit.operations`, or one of those below.

    load(indices...) -> scalars     store(indices..., scalars...)    atomic(indices..., operands...)
    barrier()    subgroup_barrier()    fence()    workgroup_fence()    subgroup_fence()
    ballot(flag) -> i32    shuffle(x, lane)    reduce(x)    scan(x)    exclusive_scan(x)
    local_index()    local_id(axis)    workgroup_id(axis)    workgroup_count(axis)
    buffer_address(slot) -> i64    buffer_bytes(slot) -> i64
    """

    op: str
    operands: tuple[Value, ...]
    results: tuple[Value, ...] = ()
    detail: Access | Fold | None = None
    exact: bool = False
    """Whether the operation must not be fused with another."""
    where: Location | None = None

    @property
    def access(self) -> Access:
        assert isinstance(self.detail, Access)
        return self.detail

    @property
    def is_pure(self) -> bool:
        """Whether the instruction is safe to run early, twice, or for inactive invocations."""
        if self.op == "load":
            return self.access.memory.kind == "push" and not self.operands
        return self.op not in EFFECTS and self.op not in SUBGROUP_OPS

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


SUBGROUP_OPS = frozenset(
    ("ballot", "shuffle", "reduce", "scan", "exclusive_scan", "subgroup_barrier")
)
SYNCHRONIZATION = frozenset(
    ("barrier", "subgroup_barrier", "fence", "workgroup_fence", "subgroup_fence")
)
EFFECTS = SYNCHRONIZATION | {"store", "atomic"}
DIVISIONS = frozenset(("udiv", "sdiv", "urem", "srem"))


@dataclass(eq=False, slots=True)
class Block:
    body: "Body" = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    first_value: int = 0
    """Values from this number on are defined inside."""


@dataclass(eq=False, slots=True)
class Loop:
    """A loop repeats whenever its body reaches the end, with `following` as the parameters."""

    body: "Body" = field(default_factory=list)
    parameters: list[Value] = field(default_factory=list)
    initial: list[Value] = field(default_factory=list)
    following: list[Value] = field(default_factory=list)
    first_value: int = 0
    unroll: bool | None = None
    where: Location | None = None


@dataclass(eq=False, slots=True)
class If:
    condition: Value
    then: "Body" = field(default_factory=list)
    otherwise: "Body" = field(default_factory=list)
    first_value: int = 0


@dataclass(eq=False, slots=True)
class Jump:
    target: Block
    values: list[Value] = field(default_factory=list)


Construct = Block | Loop | If
Statement = Instruction | Construct | Jump
Body = list[Statement]


@dataclass(frozen=True)
class ScalarKernel:
    body: Body
    workgroup_size: WorkgroupSize
    layout: Layout

    @property
    def invocations(self) -> int:
        return math.prod(self.workgroup_size)

    def instructions(self) -> Iterator[Instruction]:
        return (s for s in walk(self.body) if isinstance(s, Instruction))

    def barriers(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions() if instruction.op == "barrier"]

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
