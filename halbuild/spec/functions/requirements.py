"""Collecting what a function requires. What the build can decide is not left to each call."""

from collections.abc import Collection

from halbuild.errors import SpecError
from halbuild.model.algebra import in_sum, is_at_most
from halbuild.model.expression import parse
from halbuild.model.program import Requirement


class Requirements:
    def __init__(self, unsigned: Collection[str]) -> None:
        """`unsigned` has the function's dimensions and scalars that are never negative."""
        self._unsigned = unsigned
        self._by_condition: dict[str, Requirement] = {}

    def all(self) -> tuple[Requirement, ...]:
        return tuple(self._by_condition.values())

    def add(self, condition: str, reason: str, problem: str) -> None:
        """Raises SpecError, with `problem` and no location, if the condition can never hold."""
        if (expression := parse(condition)).names:
            self._by_condition.setdefault(condition, Requirement(condition, reason))
        elif not expression.evaluate({}):
            raise SpecError(problem)

    def compare(self, left: str, symbol: str, right: str, reason: str, problem: str) -> None:
        """Require `<`, `<=` or `==` of two whole numbers."""
        if left == right and symbol != "<":
            return
        left, right = in_sum(left), in_sum(right)
        least = f"{left} + 1" if symbol == "<" else left
        if symbol == "==" and left == right:
            return
        if symbol != "==" and self.is_at_most(least, right):
            return
        if self.is_at_most(f"{right} + 1", least):
            raise SpecError(problem)
        self.add(f"{left} {symbol} {right}", reason, problem)

    def is_at_most(self, low: str, high: str) -> bool:
        return is_at_most(low, high, self._unsigned)
