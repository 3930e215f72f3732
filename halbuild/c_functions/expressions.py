"""Expressions as calls of the functions in numbers.h."""

import math
from collections.abc import Mapping

from halbuild.embed.text import string
from halbuild.model.expression import Number, Tree, parse

_FUNCTIONS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "floor_divide",
    "%": "modulo",
    "ceil_div": "ceil_divide",
    "min": "minimum",
    "max": "maximum",
    "sqrt": "square_root",
    "<": "less",
    "<=": "at_most",
    ">": "greater",
    ">=": "at_least",
    "==": "equal",
    "!=": "unequal",
    "and": "both",
    "or": "either",
}


def c_value(text: str, variables: Mapping[str, str]) -> str:
    """A `number`. `variables` has the C variable of each name."""

    def translated(tree: Tree) -> str:
        if isinstance(tree, str):
            return variables[tree]
        if not isinstance(tree, tuple):
            return _literal(tree)
        if tree[:2] == ("*", -1) and type(tree[1]) is int and not isinstance(tree[2], str | tuple):
            return _literal(-tree[2])
        return f"{_FUNCTIONS[tree[0]]}({', '.join(map(translated, tree[1:]))})"

    return translated(parse(text).tree)


def with_text(text: str, variables: Mapping[str, str]) -> str:
    """The arguments of a function that takes a value, and quotes its expression in an error."""
    return f"c, {string(text)}, {c_value(text, variables)}"


def c_count(text: str, variables: Mapping[str, str]) -> str:
    """A `uint64_t` that may not be negative."""
    if type(tree := parse(text).tree) is int and tree < 1 << 63:
        return str(tree)
    return f"count({with_text(text, variables)})"


def _literal(value: Number) -> str:
    if isinstance(value, float):
        return f"real({repr(value).replace('inf', 'HUGE_VAL') if math.isinf(value) else value})"
    if abs(value) < 1 << 63:
        return f"whole({value})"
    if abs(value) >> 64:
        return "of_kind(TOO_LARGE, 0)"
    return f"natural({value}u)" if value > 0 else f"negate(natural({-value}u))"
