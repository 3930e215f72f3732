"""What the IR knows about an operation. `ops` is the table of them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto
from functools import cached_property

from halbuild.lowering.ir.scalars import FLOATS, INTEGERS, WIDTHS, Type, signed

TYPE_VARIABLES: dict[str, frozenset[Type]] = {
    **dict.fromkeys("IJ", frozenset(INTEGERS.values())),
    **dict.fromkeys("FG", frozenset(FLOATS.values())),
    **dict.fromkeys("TU", frozenset(WIDTHS)),
    "H": frozenset(("half", "float")),  # GLSL.std.450 has no transcendental function of doubles.
}
"""The types that a letter in a signature can stand for. Within a signature, it stands for one."""

LITERALS = ("axis", "slot", "word")
"""In a signature, a constant i32: x, y or z, a buffer's place among a dispatch's bindings, or a
word's among its push constants and descriptors."""


class SideEffect(Flag):
    """What an operation does besides computing its results."""

    NONE = 0
    READS = auto()
    """It reads the memory that its `Access` describes."""
    WRITES = auto()
    ORDERS = auto()
    """No access to memory may be moved across it."""
    SUBGROUP = auto()
    """The active invocations of a subgroup must run it together."""
    WHOLE_SUBGROUP = auto()
    """The source promises that all the invocations of a subgroup run it, or none."""
    WORKGROUP = auto()
    """The invocations of a workgroup wait at it for one another."""
    TIMED = auto()
    """Its result depends on when it runs, so it stays where it is."""
    SAMPLES = auto()
    """It reads memory through a handle, which must be valid."""
    REPORTS = auto()
    """It tells the checker something. Only a checked kernel has such operations."""


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    name: str
    signature: str
    """The types of the operands and the results, as in `F F -> i1`. `T...` is one or more.

    An access's indices come before the operands that are listed, and its `T` is `Access.type`.
    """
    effects: SideEffect
    _: KW_ONLY
    widths: Callable[[int, int], bool] | None = None
    """For a conversion, how the operand's width must compare with the result's."""
    varies: bool = False
    """Whether invocations with equal operands, and equal memory, can get different results."""
    has_fold: bool = False
    """Whether its instructions say, with a `Fold`, how to combine a subgroup's values."""
    has_note: bool = False
    """Whether its instructions have a `Note`, with words for the user."""
    evaluator: Callable[..., int] | None = None
    """Computes it on constants, as Python's integers."""
    is_signed: bool = False
    """Whether the evaluator takes its operands with their signs."""
    commutes: bool = False
    identity: int | None = None
    """The constant right operand with which the result is the left operand."""
    absorbing: int | None = None
    """The constant right operand that is also the result."""

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def operands(self) -> Sequence[str]:
        return self.signature.partition("->")[0].split()

    @cached_property
    def results(self) -> Sequence[str]:
        return self.signature.partition("->")[2].split()

    @cached_property
    def fixed_result(self) -> Type:
        """The result's type if the signature names one, or else nothing."""
        return next((word for word in self.results if word in WIDTHS), "")

    @cached_property
    def is_pure(self) -> bool:
        return not self.effects

    @cached_property
    def is_access(self) -> bool:
        return bool(self.effects & (SideEffect.READS | SideEffect.WRITES))

    @cached_property
    def is_observable(self) -> bool:
        """Whether it must run even if nothing uses its results."""
        unseen = SideEffect.READS | SideEffect.SAMPLES
        return bool(self.effects & ~(unseen | SideEffect.SUBGROUP | SideEffect.WHOLE_SUBGROUP))

    @cached_property
    def reports(self) -> bool:
        return SideEffect.REPORTS in self.effects

    @cached_property
    def synchronizes(self) -> bool:
        return SideEffect.ORDERS in self.effects

    @cached_property
    def needs_subgroup(self) -> bool:
        return SideEffect.SUBGROUP in self.effects

    @cached_property
    def is_on_matrices(self) -> bool:
        return SideEffect.WHOLE_SUBGROUP in self.effects

    @cached_property
    def needs_workgroup(self) -> bool:
        return SideEffect.WORKGROUP in self.effects

    def evaluate(self, type: Type, operands: Sequence[int]) -> int | None:
        """The result for bit patterns of `type`, if it can be computed. The caller wraps it."""
        if self.evaluator is None:
            return None
        if self.is_signed:
            operands = [signed(bits, type) for bits in operands]
        return self.evaluator(*operands)
