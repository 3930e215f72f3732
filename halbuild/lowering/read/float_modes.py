"""An entry point's rounding and denormal modes, which a builder applies to each operation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from halbuild.lowering.ir import FLOATS, WIDTHS, Operation, Type, Value, float_bits, is_float, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read import rounding
from halbuild.lowering.read.rounding import Rounding, bits_of, is_negative
from halbuild.lowering.read.soft_fma import soft_fma
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import ExecutionMode, Op

_TO_WHOLE = {Rounding.UP: ops.CEIL, Rounding.DOWN: ops.FLOOR, Rounding.NEAREST: ops.ROUNDEVEN}


@dataclass(frozen=True)
class FloatModes:
    toward_zero: frozenset[Type] = frozenset()
    flushed: frozenset[Type] = frozenset()
    conversions: Rounding | None = None
    """An instruction's FPRoundingMode, which overrides the entry point's mode."""

    def affects(self, type: Type) -> bool:
        is_decorated = self.conversions is not None and is_float(type)
        return is_decorated or type in self.toward_zero or type in self.flushed

    @classmethod
    def of(cls, binary: Binary, function: int) -> "FloatModes":
        def types(mode: int) -> frozenset[Type]:
            own = (each for opcode, each in binary.declarations if opcode == Op.ExecutionMode)
            widths = {each[2] for each in own if each[:2] == (function, mode)}
            return frozenset(type for width, type in FLOATS.items() if width in widths)

        modes = cls(types(ExecutionMode.RoundingModeRTZ), types(ExecutionMode.DenormFlushToZero))
        return DEFAULT_MODES if modes == DEFAULT_MODES else modes


DEFAULT_MODES = FloatModes()


class FloatBuilder(Builder):
    """Its modes are the defaults except while an instruction that must follow them is read. So the
    reader's own tricks with floats can count on rounding to nearest."""

    def __init__(self, fused_types: frozenset[Type], truncating_types: frozenset[Type]) -> None:
        """The arguments are those of `Hardware`."""
        super().__init__()
        self.modes = DEFAULT_MODES
        self._fused_types, self._truncating_types = fused_types, truncating_types
        self._flushed: set[Value] = set()

    @contextmanager
    def following(self, modes: FloatModes) -> Iterator[None]:
        outer, self.modes = self.modes, modes
        yield
        self.modes = outer

    def __call__(self, op: Operation, *operands: Value | float, to: Type = "") -> Value:
        if (modes := self.modes) is DEFAULT_MODES and op is not ops.FMA:
            return super().__call__(op, *operands, to=to)
        type = next(x.type for x in operands if isinstance(x, Value))
        values = [x if isinstance(x, Value) else self.constant(type, x) for x in operands]
        result = to or op.fixed_result or type
        is_affected = op is ops.FMA or modes.affects(type) or modes.affects(result)
        if op in (ops.BITCAST, ops.FREEZE) or not is_affected:
            return super().__call__(op, *values, to=to)
        if op is ops.FMULADD and type in modes.toward_zero:
            return self(ops.FADD, self(ops.FMUL, *values[:2]), values[2])
        values = [self.flushed(x) for x in values]
        was_exact, self.exact = self.exact, True
        with self.following(DEFAULT_MODES):
            rounded = self._rounded(op, values, result, modes)
        self.exact = was_exact
        return self.flushed(rounded)

    def flushed(self, x: Value) -> Value:
        """`x`, or a zero of its sign if it is a denormal that the modes flush."""
        if x.type not in self.modes.flushed or x in self._flushed:
            return x
        bits = bits_of(self, x)
        is_tiny = self(ops.ICMP_EQ, self(ops.AND, bits, float_bits(float("inf"), x.type)), 0)
        zero = self(ops.AND, bits, 1 << WIDTHS[x.type] - 1)
        self._flushed.add(x := self.bitcast(self.select(is_tiny, zero, bits), x.type))
        return x

    def _rounded(self, op: Operation, values: list[Value], to: Type, modes: FloatModes) -> Value:
        mode = Rounding.TOWARD_ZERO if to in modes.toward_zero else Rounding.NEAREST
        conversion = mode if modes.conversions is None else modes.conversions
        match op, values:
            case ops.FSUB, (x, y) if mode:
                return self._rounded(ops.FADD, [x, self(ops.FNEG, y)], to, modes)
            case _ if mode and op in ops.TOWARD_ZERO and to in self._truncating_types:
                return self(ops.TOWARD_ZERO[op], *values)
            case ops.FMA, (x, y, z) if mode or to not in self._fused_types:
                return soft_fma(self, x, y, z, mode)
            case ops.FPTRUNC, (x,):
                return rounding.narrowed(self, x, to, conversion)
            case ops.SITOFP | ops.UITOFP, (x,) if conversion:
                return rounding.from_integer(self, op, x, to, conversion)
            case ops.FPTOSI | ops.FPTOUI, (x,) if modes.conversions in _TO_WHOLE:
                return self(op, self(_TO_WHOLE[conversion], x), to=to)
            case ops.FADD, (x, y) if mode:
                return rounding.added(self, x, y, mode)
        nearest = super().__call__(op, *values, to=to)
        if mode and (is_beyond := self._is_beyond(op, values, nearest)):
            return rounding.corrected(self, nearest, is_beyond, is_beyond, mode)
        return nearest

    def _is_beyond(self, op: Operation, values: list[Value], nearest: Value) -> Value | None:
        """Whether a result is further from zero than the exact one, if it is correctly rounded."""
        if op not in (ops.FMUL, ops.FDIV, ops.SQRT, ops.LDEXP):
            return None
        x, y, size = self(ops.FABS, values[0]), values[-1], self(ops.FABS, nearest)
        if op is ops.LDEXP:
            return self(ops.FCMP_OGT, self(op, size, self(ops.SUB, 0, y)), x)
        y, minus = self(ops.FABS, y), self(ops.FNEG, size)
        terms = {ops.FMUL: (x, y, minus), ops.FDIV: (minus, y, x), ops.SQRT: (minus, size, x)}[op]
        if nearest.type != "double":  # A product is exact as a double, and a sum keeps its sign.
            first, second, third = (self(ops.FPEXT, term, to="double") for term in terms)
            return self(ops.FCMP_OLT, self(ops.FADD, self(ops.FMUL, first, second), third), 0)
        # An exact result leaves +0. A remainder that underflows keeps its sign.
        rest = self(ops.FMA, *terms)
        return self(ops.AND, is_negative(self, rest), self(ops.FCMP_OEQ, rest, rest))
