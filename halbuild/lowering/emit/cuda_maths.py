"""The functions of floats that a GPU's special function unit computes to within a few ULP.

The others come from `lowering.maths`. The unit's logarithm and sine bound only the absolute error,
and its `exp2` is not exact for every whole number.
"""

import math
from collections.abc import Callable

from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.text import Function, Operand, constant
from halbuild.lowering.ir import float_bits, float_value

_LOG2_E = 1 / math.log(2)
_LOG2_E_HEAD = float_value(float_bits(_LOG2_E, "float"), "float")


def _float(number: float) -> Operand:
    return constant("float", float_bits(number, "float"))


def _exp(f: Function, x: Operand) -> Operand:
    """2 to the x·log₂e, corrected for what rounding that product lost."""
    power = operation(f, "fmul", x, _float(_LOG2_E_HEAD))
    lost = f.call("float", 1, "llvm.fma", x, _float(_LOG2_E_HEAD), operation(f, "fneg", power))
    lost = operation(f, "fmuladd", x, _float(_LOG2_E - _LOG2_E_HEAD), lost)
    # Far out, where the answer is 0 or infinite, the correction must not make it NaN.
    lost = operation(f, "minnum", operation(f, "maxnum", lost, _float(-1)), _float(1))
    correction = operation(f, "fmuladd", lost, _float(math.log(2)), _float(1))
    return operation(f, "fmul", f.call("float", 1, "llvm.nvvm.ex2.approx.f32", power), correction)


SPECIAL_FUNCTIONS: dict[str, Callable[[Function, Operand], Operand]] = {
    "exp": _exp,
    "rsqrt": lambda f, x: f.call("float", 1, "llvm.nvvm.rsqrt.approx.f", x),
}
