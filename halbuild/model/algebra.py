"""Whole-number expressions in a normal form: a sum of products with numbers for coefficients.

Inlining and slicing put expressions inside expressions. The normal form keeps them short, and shows
that `pos + 1 - pos` is 1, that `2 * n` is `n * 2`, and that `n <= n + m` needs no check in a call.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from itertools import product

from halbuild.errors import UsageError
from halbuild.model.expression import Tree, parse

_Terms = dict[tuple[str, ...], int]
"""Sorted factors -> their coefficient. A factor is a name, a call, or text in parentheses."""


@lru_cache(maxsize=4096)
def simplified(text: str, *, floor: bool = True) -> str:
    """Unless `floor`, a `/` that may drop a remainder stays, for the check of floats to find."""
    return _text(_terms(parse(text).tree, floor))


def in_sum(text: str) -> str:
    """As `simplified`, but safe to put beside `+` or a comparison, even if it is one itself."""
    return _sum(_terms(parse(text).tree, True))


def constant(text: str) -> int | None:
    """The value of a whole-number expression that names nothing."""
    expression = parse(text)
    return None if expression.names else int(expression.evaluate({}))


def is_at_most(low: str, high: str, unsigned: Collection[str]) -> bool:
    """Whether `low <= high` for all values, given the names that are never negative."""
    terms = _terms(("-", parse(high).tree, parse(low).tree), True)
    return all(n > 0 and all(f in unsigned for f in factors) for factors, n in terms.items())


def _terms(tree: Tree, floor: bool) -> _Terms:
    if isinstance(tree, str):
        return {(tree,): 1}
    if not isinstance(tree, tuple):
        return {(): int(tree)} if tree else {}
    operation, (a, b) = tree[0], (_terms(operand, floor) for operand in tree[1:])
    total: _Terms = defaultdict(int)
    if operation in ("+", "-"):
        total.update(a)
        for factors, n in b.items():
            total[factors] += n if operation == "+" else -n
    elif operation != "*":
        return _opaque("//" if floor and operation == "/" else operation, a, b)
    elif len(a) > 1 and len(b) > 1:  # Multiplying sums out could take exponential time.
        return {tuple(sorted((_operand(a), _operand(b)))): 1}
    else:
        for (left, m), (right, n) in product(a.items(), b.items()):
            total[tuple(sorted(left + right))] += m * n
    return {factors: n for factors, n in total.items() if n}


def _opaque(operation: str, a: _Terms, b: _Terms) -> _Terms:
    """Any other operation is one factor, unless its value is known."""
    divisor = b[()] if b.keys() == {()} else 0
    if operation in ("/", "//", "%") and divisor and not any(n % divisor for n in a.values()):
        return {} if operation == "%" else {factors: n // divisor for factors, n in a.items()}
    if operation in ("min", "max", "ceil_div"):
        text = f"{operation}({_text(a)}, {_text(b)})"
    else:
        text = f"({_operand(a)} {operation} {_operand(b)})"
    if operation != "/" and not any((*a, *b)):
        with suppress(UsageError):  # An `or` may never come to a division by zero.
            return _terms(parse(text).evaluate({}), True)
    return {(text,): 1}


def _operand(terms: _Terms) -> str:
    text = _sum(terms)
    is_factor = any(factors == (text,) for factors in terms)
    return text if is_factor or text.isdecimal() else f"({text})"


def _text(terms: _Terms) -> str:
    text = _sum(terms)
    return text[1:-1] if text[0] == "(" and (text,) in terms else text


def _sum(terms: _Terms) -> str:
    text = ""
    for factors, n in sorted(terms.items(), key=lambda term: (term[1] < 0, not term[0], term[0])):
        coefficient = [] if factors and abs(n) == 1 else [str(abs(n))]
        sign = (" - " if n < 0 else " + ") if text else "-" * (n < 0)
        text += sign + " * ".join([*coefficient, *factors])
    return text or "0"
