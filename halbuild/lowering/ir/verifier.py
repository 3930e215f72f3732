"""Checks a kernel against the rules of `tree` and the signatures of `ops`.

A kernel that fails is a fault of halbuild's, since the reader takes only valid SPIR-V.
"""

from collections.abc import Sequence
from functools import cache

from halbuild.lowering.ir import ops
from halbuild.lowering.ir.fragments import Product
from halbuild.lowering.ir.operation import LITERALS, TYPE_VARIABLES, Operation, SideEffect
from halbuild.lowering.ir.printer import Printer
from halbuild.lowering.ir.scalars import WIDTHS, Type
from halbuild.lowering.ir.tree import (
    Access,
    Block,
    Body,
    Construct,
    Fold,
    If,
    Instruction,
    Jump,
    Loop,
    MatrixAccess,
    Note,
    ScalarKernel,
    Statement,
    Value,
    bodies,
    deep_stack,
    falls_through,
)
from halbuild.model.image_descriptors import kernel_words


class InvalidIr(Exception):
    """The message gives the rule that is broken, and the statement that breaks it."""


@deep_stack()
def verify(kernel: ScalarKernel) -> None:
    _Verifier(kernel).body(kernel.body, 0)


@cache
def fits(op: Operation, operands: tuple[Type, ...], results: tuple[Type, ...]) -> bool:
    """Whether an operation's signature allows these types."""
    bound: dict[str, Type] = {}

    def matches(word: str, type: Type) -> bool:
        if word in TYPE_VARIABLES:
            return type in TYPE_VARIABLES[word] and bound.setdefault(word, type) == type
        return type == ("i32" if word in LITERALS else word)

    for words, types in ((op.operands, operands), (op.results, results)):
        if words and words[-1].endswith("..."):
            repeated = [words[-1].removesuffix("...")] * max(1, len(types) - len(words) + 1)
            words = [*words[:-1], *repeated]
        if len(words) != len(types) or not all(map(matches, words, types)):
            return False
    return op.widths is None or op.widths(WIDTHS[operands[0]], WIDTHS[results[0]])


def _types(values: Sequence[Value]) -> tuple[Type, ...]:
    return tuple([value.type for value in values])


class _Verifier:
    def __init__(self, kernel: ScalarKernel) -> None:
        self._kernel = kernel
        self._limits = {"axis": 3, "slot": len(kernel.layout.descriptors)}
        self._limits["word"] = kernel_words(kernel.layout)
        self._visible: dict[Value, None] = {}
        """In the order of definition, so that the end of a body can drop its own."""
        self._defined: set[Value] = set()
        self._enclosing: dict[Block, bool] = {}
        """The blocks around the current statement, and whether anything jumps to each."""

    def _broken(self, statement: Statement, rule: str) -> InvalidIr:
        text = Printer(self._kernel).heading(statement)
        return InvalidIr(
            f"invalid IR: {rule}: {text}" + (f" at {w}" if (w := statement.where) else "")
        )

    def body(self, body: Body, first_value: int, owner: Construct | None = None) -> None:
        mark = len(self._visible)
        if isinstance(owner, Loop):
            self._define(owner, owner.parameters, first_value)
        for statement in body:
            if self._kernel.where and not statement.where:
                raise self._broken(statement, "the kernel has lines, and the statement has none")
            if isinstance(statement, Instruction):
                self._use(statement, statement.operands)
                if rule := self._instruction(statement):
                    raise self._broken(statement, rule)
                self._define(statement, statement.results, first_value)
            elif isinstance(statement, Block):
                self._block(statement)
                self._define(statement, statement.results, first_value)
            elif statement is not body[-1]:
                raise self._broken(statement, "a jump, an if or a loop must end its body")
            else:
                self._terminator(statement)
        if isinstance(owner, Loop):
            self._pass(owner, owner.following, owner.parameters)
        elif owner and falls_through(body):
            raise self._broken(owner, "only a loop's body, or the kernel's, may reach its end")
        while len(self._visible) > mark:
            self._visible.popitem()

    def _block(self, block: Block) -> None:
        self._enclosing[block] = False
        self.body(block.body, block.first_value, block)
        if not self._enclosing.pop(block):
            raise self._broken(block, "nothing jumps to the block")

    def _terminator(self, statement: If | Loop | Jump) -> None:
        if isinstance(statement, Jump):
            if statement.target not in self._enclosing:
                raise self._broken(statement, "the jump is not inside its block")
            self._enclosing[statement.target] = True
            self._pass(statement, statement.values, statement.target.results)
            return
        if isinstance(statement, Loop):
            self._pass(statement, statement.initial, statement.parameters)
        elif statement.condition.type == "i1":
            self._use(statement, [statement.condition])
        else:
            raise self._broken(statement, "the condition is not an i1")
        for inner in bodies(statement):
            self.body(inner, statement.first_value, statement)

    def _use(self, statement: Statement, values: Sequence[Value]) -> None:
        for value in values:
            if value.bits is None and value not in self._visible:
                raise self._broken(statement, "a value is used where it is not visible")

    def _pass(self, statement: Statement, values: list[Value], receivers: list[Value]) -> None:
        self._use(statement, values)
        if _types(values) != _types(receivers):
            raise self._broken(statement, f"it must pass ({', '.join(_types(receivers))})")

    def _define(self, statement: Statement, values: Sequence[Value], first_value: int) -> None:
        source = statement if isinstance(statement, Instruction) else None
        for value in values:
            if value in self._defined or value.bits is not None or value.source is not source:
                raise self._broken(statement, "a value must have one definition, and know it")
            if value.number < first_value:
                raise self._broken(statement, "a value is numbered before its construct begins")
            self._defined.add(value)
            self._visible[value] = None

    def _instruction(self, instruction: Instruction) -> str:
        """The rule that the instruction breaks, or nothing."""
        op, detail = instruction.op, instruction.detail
        operands, results = _types(instruction.operands), _types(instruction.results)
        if op is ops.MATRIX_MULTIPLY and isinstance(detail, Product):
            return _product(detail, self._kernel.subgroup_size, operands, results)
        if op.is_on_matrices != isinstance(detail, MatrixAccess) or isinstance(detail, Product):
            return "its detail is not the kind that the operation takes"
        has = [isinstance(detail, kind) for kind in (Access, Fold, Note)]
        if has != [op.is_access, op.has_fold, op.has_note]:
            return "its detail is not the kind that the operation takes"
        count = len(detail.strides) if isinstance(detail, Access) else 0
        if not fits(op, operands[count:], results):
            return f"({', '.join(operands[count:])}) does not fit `{op.signature}`"
        if isinstance(detail, Access):
            return _access(instruction, operands[count:], results)
        if isinstance(detail, Fold):
            if not fits(detail.op, operands * 2, results) or detail.identity.type != results[0]:
                return "the fold is of another type"
            return "" if detail.cluster.bit_count() == 1 else "a cluster must be a power of two"
        if op.operands and (limit := self._limits.get(op.operands[0])) is not None:
            bits = instruction.operands[0].bits
            if bits is None or bits >= limit:
                return f"the {op.operands[0]} must be a constant below {limit}"
        return ""


def _product(
    product: Product, lanes: int, operands: tuple[Type, ...], results: tuple[Type, ...]
) -> str:
    a, b, c = product.lengths(lanes)
    sums = (product.accumulator,) * c
    is_right = (operands, results) == ((product.factor,) * (a + b) + sums, sums)
    return "" if is_right else "the fragments are not those of the product"


def _access(instruction: Instruction, data: tuple[Type, ...], results: tuple[Type, ...]) -> str:
    op, access, indices = instruction.op, instruction.access, _types(instruction.indices)
    if len(indices) != len(access.strides) or not {*indices} <= {"i32", "i64"}:
        return "each stride needs an index, which is an i32 or an i64"
    if access.memory.kind == "address" and (indices[:1], access.strides[:1]) != (("i64",), (1,)):
        return "the first index must be the address"
    if isinstance(access, MatrixAccess):
        data = data[1:]  # the stride
        if len(data + results) != access.layout.length:
            return f"the fragment has {access.layout.length} elements"
    if {*data, *results} != {access.type} or access.type == "i1":
        return f"the memory holds {access.type}"
    if access.memory.kind in ("push", "table") and SideEffect.WRITES in op.effects:
        return "the memory is read-only"
    if (op is ops.ATOMIC) != (access.update is not None):
        return "an atomic has an update, and no other access has"
    if access.update and not fits(access.update, results + data, results):
        return f"the update does not fit `{access.update.signature}`"
    return ""
