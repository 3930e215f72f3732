"""The transcendental half of GLSL.std.450, as LLVM IR that needs no libm and no libdevice.

Every function is one basic block, for a scalar or for a vector of any length, so it vectorises
and needs no mask. docs/reference/maths.md has the errors.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from halbuild.lowering.ir import ops
from halbuild.lowering.ir.operation import TYPE_VARIABLES, Operation
from halbuild.lowering.maths import basic, circular, exponential, nvidia
from halbuild.lowering.maths.expression import FLOAT, HALF, FormulaBody, Integer, Real

_Formula = Callable[..., Real | Integer]

_FORMULAS: dict[Operation, _Formula] = {
    ops.EXP: exponential.exp,
    ops.EXP2: exponential.exp2,
    ops.LOG: exponential.log,
    ops.LOG2: exponential.log2,
    ops.POW: exponential.pow,
    ops.SINH: exponential.sinh,
    ops.COSH: exponential.cosh,
    ops.TANH: exponential.tanh,
    ops.ASINH: exponential.asinh,
    ops.ACOSH: exponential.acosh,
    ops.ATANH: exponential.atanh,
    ops.SIN: circular.sin,
    ops.COS: circular.cos,
    ops.TAN: circular.tan,
    ops.ASIN: circular.asin,
    ops.ACOS: circular.acos,
    ops.ATAN: circular.atan,
    ops.ATAN2: circular.atan2,
    ops.LDEXP: basic.ldexp,
    ops.FREXP_MANTISSA: basic.frexp_mantissa,
    ops.FREXP_EXPONENT: basic.frexp_exponent,
}

ON_NVIDIA: dict[Operation, _Formula] = {
    ops.EXP: nvidia.exp,
    ops.LOG: nvidia.log,
    ops.LOG2: nvidia.log2,
    ops.TANH: nvidia.tanh,
}

_ATTRIBUTES = "alwaysinline nounwind speculatable willreturn memory(none)"


def has_formula(op: Operation) -> bool:
    return op in _FORMULAS


@dataclass(frozen=True)
class MathsFunction:
    """A function of `type`, or of `<lanes x type>`. Exponents are 32-bit integers."""

    op: Operation
    type: str
    lanes: int = 1
    on_nvidia: bool = False
    """Whether it is one of `ON_NVIDIA`, which are of one float."""

    def __post_init__(self) -> None:
        if self.op not in _FORMULAS or self.type not in TYPE_VARIABLES[self.op.operands[0]]:
            raise ValueError(f"there is no {self.op} for {self.type}")

    @property
    def symbol(self) -> str:
        return f"halbuild_{self.op}_{self.type}_x{self.lanes}" + "_nvidia" * self.on_nvidia


def definitions(wanted: Iterable[MathsFunction]) -> str:
    """The IR that defines the functions. It has no declarations, so it fits in any module."""
    return "".join(
        map(
            _definition,
            sorted(set(wanted), key=lambda f: (f.op.name, f.type, f.lanes, f.on_nvidia)),
        )
    )


@cache
def _definition(function: MathsFunction) -> str:
    formula = (ON_NVIDIA if function.on_nvidia else _FORMULAS)[function.op]
    body = FormulaBody(function.lanes)
    parameters: list[Real | Integer] = [
        Real(body, function.type, name) if word in TYPE_VARIABLES else Integer(body, word, name)
        for name, word in zip(("%x", "%y"), function.op.operands, strict=False)
    ]
    if function.type == "half":
        result = _in_single_precision(formula, parameters)
    else:
        result = formula(*parameters)
    signature = f"{result.type} @{function.symbol}({', '.join(map(str, parameters))})"
    instructions = "".join(f"  {line}\n" for line in [*body.lines, f"ret {result}"])
    return f"define internal {signature} {_ATTRIBUTES} {{\n{instructions}}}\n"


def _in_single_precision(formula: _Formula, parameters: list[Real | Integer]) -> Real | Integer:
    widened = (p.converted(FLOAT) if isinstance(p, Real) else p for p in parameters)
    result = formula(*widened)
    return result.converted(HALF) if isinstance(result, Real) else result
