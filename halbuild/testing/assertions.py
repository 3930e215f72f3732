"""The arrays that a failed assertion compared. NumPy does not say where they differ most."""

import ast
import inspect
import linecache
import traceback
from contextlib import suppress
from types import FrameType
from typing import Any

from halbuild.testing.differences import Difference, difference

_CLOSE = {"rtol": 1e-5, "atol": 1e-8}
_COMPARISONS = {"allclose": _CLOSE, "isclose": _CLOSE, "array_equal": {}}
"""NumPy's functions, with their default tolerances."""
_HARMLESS_METHODS = {"astype", "numpy", "ravel", "reshape", "sum", "max", "min", "mean", "view"}


def difference_behind(error: BaseException) -> Difference | None:
    if not isinstance(error, AssertionError):
        return None
    frames = list(traceback.walk_tb(error.__traceback__))
    # What was compared may be no numbers, or have two shapes. The error then speaks for itself.
    with suppress(Exception):
        for frame, _ in frames:
            if frame.f_globals.get("__name__", "").startswith("numpy.testing"):
                return _in_numpys_assertion(frame)
        return _in_assert_statement(*frames[-1])
    return None


def _in_numpys_assertion(frame: FrameType) -> Difference | None:
    call = inspect.getargvalues(frame)
    values, (actual, expected) = call.locals, call.args[:2]
    atol = 1.5 * 10.0 ** -values["decimal"] if "decimal" in values else values.get("atol", 0)
    if expected != "desired":  # It is no test of equality, as `assert_array_less` is not.
        return None
    return difference(values[actual], values[expected], values.get("rtol", 0), atol)


def _in_assert_statement(frame: FrameType, line: int) -> Difference | None:
    """The operands are gone by now, so those that have no effects are evaluated again."""

    def value(node: ast.expr) -> Any:
        code = compile(ast.Expression(node), frame.f_code.co_filename, "eval")
        return eval(code, frame.f_globals, frame.f_locals)

    tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Assert))
    test = next(each.test for each in statements if each.lineno <= line <= (each.end_lineno or 0))
    match test:
        case ast.Call(ast.Attribute(inner, "all"), []) | ast.Call(ast.Attribute(_, "all"), [inner]):
            test = inner
    match test:
        case ast.Call(ast.Attribute(_, name), operands, keywords) if name in _COMPARISONS:
            named = {each.arg: each.value for each in keywords if each.arg in _CLOSE}
            defaults = _COMPARISONS[name]
        case ast.Compare(left, [ast.Eq()], [right]):
            operands, named, defaults = [left, right], {}, {}
        case _:
            return None
    given = dict(zip(["actual", "expected", *defaults], operands, strict=False)) | named
    if not all(map(_is_harmless, given.values())):
        return None
    arguments: dict[str, Any] = defaults | {str(k): value(node) for k, node in given.items()}
    return difference(**arguments)


def _is_harmless(expression: ast.expr) -> bool:
    def is_harmless(function: ast.expr) -> bool:
        match function:
            case ast.Attribute(ast.Name("np" | "numpy")):
                return True
            case ast.Attribute(_, method):
                return method in _HARMLESS_METHODS
        return False

    return all(is_harmless(each.func) for each in ast.walk(expression) if type(each) is ast.Call)
