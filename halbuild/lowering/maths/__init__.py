"""The transcendental half of GLSL.std.450, as LLVM IR that needs no libm and no libdevice.

Every function is one basic block, for a scalar or for a vector of any length, so it vectorises
and needs no mask. docs/maths.md has the errors.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from halbuild.lowering.maths import basic, circular, exponential
from halbuild.lowering.maths.expression import FLOAT, HALF, FormulaBody, Integer, Real


@dataclass(frozen=True)
class _Formula:
    compute: Callable[..., Real | Integer]
    parameters: tuple[type[Real | Integer], ...] = (Real,)
    types: tuple[str, ...] = ("half", "float")
    """GLSL.std.450 defines no transcendental function for doubles."""


_ANY_TYPE = ("half", "float", "double")

_FORMULAS = {
    formula.compute.__name__: formula
    for formula in (
        *map(_Formula, (exponential.exp, exponential.exp2, exponential.log, exponential.log2)),
        *map(_Formula, (exponential.sinh, exponential.cosh, exponential.tanh)),
        *map(_Formula, (exponential.asinh, exponential.acosh, exponential.atanh)),
        *map(_Formula, (circular.sin, circular.cos, circular.tan)),
        *map(_Formula, (circular.asin, circular.acos, circular.atan)),
        _Formula(exponential.pow, (Real, Real)),
        _Formula(circular.atan2, (Real, Real)),
        _Formula(basic.ldexp, (Real, Integer), _ANY_TYPE),
        _Formula(basic.frexp_mantissa, (Real,), _ANY_TYPE),
        _Formula(basic.frexp_exponent, (Real,), _ANY_TYPE),
    )
}

_ATTRIBUTES = "alwaysinline nounwind speculatable willreturn memory(none)"


@dataclass(frozen=True, order=True)
class MathsFunction:
    """A function of `type`, or of `<lanes x type>`. Exponents are 32-bit integers."""

    name: str
    type: str
    lanes: int = 1

    def __post_init__(self) -> None:
        if self.name not in _FORMULAS or self.type not in _FORMULAS[self.name].types:
            raise ValueError(f"there is no {self.name} for {self.type}")

    @property
    def symbol(self) -> str:
        return f"halbuild_{self.name}_{self.type}_x{self.lanes}"


def definitions(wanted: Iterable[MathsFunction]) -> str:
    """The IR that defines the functions. It has no declarations, so it fits in any module."""
    return "".join(map(_definition, sorted(set(wanted))))


@cache
def _definition(function: MathsFunction) -> str:
    formula, body = _FORMULAS[function.name], FormulaBody(function.lanes)
    parameters = [
        kind(body, function.type if kind is Real else "i32", f"%{name}")
        for name, kind in zip("xy", formula.parameters, strict=False)
    ]
    if function.type == "half":
        result = _in_single_precision(formula, parameters)
    else:
        result = formula.compute(*parameters)
    signature = f"{result.type} @{function.symbol}({', '.join(map(str, parameters))})"
    instructions = "".join(f"  {line}\n" for line in [*body.lines, f"ret {result}"])
    return f"define internal {signature} {_ATTRIBUTES} {{\n{instructions}}}\n"


def _in_single_precision(formula: _Formula, parameters: list[Real | Integer]) -> Real | Integer:
    widened = (p.converted(FLOAT) if isinstance(p, Real) else p for p in parameters)
    result = formula.compute(*widened)
    return result.converted(HALF) if isinstance(result, Real) else result
