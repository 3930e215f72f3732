"""The arithmetic in shapes, workloads, push constants and conditions, as in `ceil_div(h * w, 4)`.

The build checks it and the runtime evaluates it, so a manifest keeps it as text.
"""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from halbuild.errors import UsageError, suggest

Number = int | float
Tree = Number | str | tuple[Any, ...]
"""A number, a name, or an operation followed by its operands."""
_Evaluator = Callable[[Mapping[str, Number]], Number]


def _divide(a: Number, b: Number) -> Number:
    """As in GLSL, whole numbers give a whole number."""
    return a // b if isinstance(a, int) and isinstance(b, int) else a / b


OPERATIONS: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "//": operator.floordiv,
    "%": operator.mod,
    "ceil_div": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "<": lambda a, b: int(a < b),
    "<=": lambda a, b: int(a <= b),
    ">": lambda a, b: int(a > b),
    ">=": lambda a, b: int(a >= b),
    "==": lambda a, b: int(a == b),
    "!=": lambda a, b: int(a != b),
}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = ("or",), ("and",), _COMPARISONS, ("+", "-"), ("*", "/", "//", "%")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols}
_ARITY = {"ceil_div": 2, "min": 2, "max": 2, "sqrt": 1}
LITERALS = {"true": 1, "false": 0}

_NUMBER = r"0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LENGTH = re.compile(r"[A-Za-z][\w.]{0,255}\.shape\[-?[0-9]{1,9}\]")
"""This is one name, which reading the spec replaces."""
_TOKEN = re.compile(rf"{_NUMBER}|{_LENGTH.pattern}|\w+|//|[<>=!]=|\S")
_MAX_TOKENS = 200  # This bounds the recursion, and the size of the numbers.
_MAX_DIGITS = 40


@dataclass(frozen=True)
class Expression:
    text: str
    names: frozenset[str]
    tree: Tree
    _value: _Evaluator

    def evaluate(self, values: Mapping[str, Number]) -> Number:
        try:
            return self._value(values)
        except (ArithmeticError, ValueError) as error:
            problem = "divides by zero" if type(error) is ZeroDivisionError else "has no value"
            raise UsageError(f"`{self.text}` {problem}{self.given(values)}") from None

    def count(self, values: Mapping[str, Number]) -> int:
        """The value of a length, or of a number of invocations."""
        if (value := int(self.evaluate(values))) < 0:
            raise UsageError(
                f"`{self.text}` is {value}{self.given(values)}, and cannot be negative"
            )
        return value

    def given(self, values: Mapping[str, Number]) -> str:
        known = ", ".join(f"{name} = {values[name]}" for name in sorted(self.names))
        return known and f" for {known}"

    def is_whole(self, fractional: Collection[str]) -> bool:
        """Whether it is an integer, if only these names are not."""
        return _is_whole(self.tree, fractional)

    def truncates(self, fractional: Collection[str]) -> bool:
        """Whether a `/` in it drops a remainder."""
        divisions = (t for t in _walk(self.tree) if isinstance(t, tuple) and t[0] == "/")
        return any(_is_whole(division, fractional) for division in divisions)

    def substituted(self, texts: Mapping[str, str]) -> str:
        """The text, with other expressions in place of some names."""

        def replaced(token: re.Match[str]) -> str:
            if token[0] not in texts or self.text[token.end() :].lstrip().startswith("("):
                return token[0]
            text = texts[token[0]]
            return text if token[0] == self.text or _TOKEN.fullmatch(text) else f"({text})"

        return _TOKEN.sub(replaced, self.text)

    def conjuncts(self) -> list["Expression"]:
        """The conditions that `and` joins. For messages, each keeps the whole text."""
        return [_expression(self.text, tree) for tree in _conjuncts(self.tree)]

    def known_parts(self, values: Mapping[str, Number]) -> Iterator[Number]:
        """The value of each part that needs no other names than these."""
        for part in _walk(self.tree):
            with suppress(ArithmeticError, KeyError, ValueError):
                yield _evaluator(part)(values)


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    """Raises UsageError."""
    return _expression(text, _Parser(text).whole())


def _expression(text: str, tree: Tree) -> Expression:
    names = frozenset(part for part in _walk(tree) if isinstance(part, str))
    return Expression(text, names, tree, _evaluator(tree))


def _evaluator(tree: Tree) -> _Evaluator:
    """Closures are quicker than the tree, and a call may evaluate one for each dispatch."""
    if isinstance(tree, str):
        return operator.itemgetter(tree)
    if not isinstance(tree, tuple):
        return lambda _: tree
    first, second = _evaluator(tree[1]), _evaluator(tree[2] if len(tree) > 2 else 0)
    if tree[0] == "and":
        return lambda values: int(bool(first(values) and second(values)))
    if tree[0] == "or":
        return lambda values: int(bool(first(values) or second(values)))
    operation = OPERATIONS[tree[0]]
    if len(tree) == 2:
        return lambda values: operation(first(values))
    return lambda values: operation(first(values), second(values))


def _walk(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, tuple):
        for operand in tree[1:]:
            yield from _walk(operand)


def _conjuncts(tree: Tree) -> list[Tree]:
    if isinstance(tree, tuple) and tree[0] == "and":
        return [*_conjuncts(tree[1]), *_conjuncts(tree[2])]
    return [tree]


def _is_whole(tree: Tree, fractional: Collection[str]) -> bool:
    return not any(
        part[0] == "sqrt" if isinstance(part, tuple) else type(part) is float or part in fractional
        for part in _walk(tree)
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        """The next token is last in the list, and the empty token marks the end."""
        if len(self._tokens) > _MAX_TOKENS:
            raise UsageError(f"an expression may have at most {_MAX_TOKENS} parts")

    def whole(self) -> Tree:
        tree = self._operation(0)
        self._expect("", "an operator")
        return tree

    def _operation(self, weaker: int) -> Tree:
        tree, compared = self._operand(), False
        while (precedence := _PRECEDENCE.get(self._tokens[-1], 0)) > weaker:
            symbol = self._tokens.pop()
            if compared and symbol in _COMPARISONS:
                hint = "join them with `and`, as in `0 < n and n < 9`"
                raise UsageError(f"`{self._text}` has a chain of comparisons", hint=hint)
            tree, compared = (symbol, tree, self._operation(precedence)), symbol in _COMPARISONS
        return tree

    def _operand(self) -> Tree:
        token = self._tokens.pop()
        if token == "-":
            return "*", -1, self._operand()
        if token == "(":
            tree = self._operation(0)
            self._expect(")", "')'")
            return tree
        if _LENGTH.fullmatch(token):
            return token
        if token.isidentifier() and token not in _PRECEDENCE:
            return self._call(token) if self._tokens[-1] == "(" else LITERALS.get(token, token)
        if re.match(r"\.?[0-9]", token) and token.isascii() and len(token) <= _MAX_DIGITS:
            if token[:2] in ("0x", "0X"):
                return int(token, 16)
            return int(token) if token.isdigit() else float(token)
        raise self._unexpected(token, "a number or a name")

    def _call(self, name: str) -> Tree:
        if name not in _ARITY:
            raise UsageError(f"there is no function '{name}'", hint=suggest(name, _ARITY))
        operands = []
        for separator in "(" + "," * (_ARITY[name] - 1):
            self._expect(separator, f"'{separator}'")
            operands.append(self._operation(0))
        self._expect(")", "')'")
        return name, *operands

    def _expect(self, token: str, wanted: str) -> None:
        if (found := self._tokens.pop()) != token:
            raise self._unexpected(found, wanted)

    def _unexpected(self, token: str, wanted: str) -> UsageError:
        found = f"'{token}'" if token else "its end"
        split = wanted == "','" and not token
        return UsageError(
            f"expected {wanted} in `{self._text}`, found {found}",
            hint="inside [ ] or { }, an expression with a comma must be put in quotes" * split,
        )
