"""AMD's instruction sets. The validator does not look into them, so operands are checked here."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from halbuild.lowering.ir import Operation, Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read import unsupported
from halbuild.lowering.read.data import Data, Unsupported, Vector, leafwise
from halbuild.lowering.read.lane_exchanges import AMD_BALLOT, ExchangingInvocation
from halbuild.spirv.declarations import Declarations

_ORDERS = {"F": (ops.MINNUM, ops.MAXNUM), "U": (ops.UMIN, ops.UMAX), "S": (ops.SMIN, ops.SMAX)}


def _extreme(op: Operation, b: Builder, x: Value, y: Value, z: Value) -> Value:
    return b(op, b(op, x, y), z)


def _median(low: Operation, high: Operation, b: Builder, x: Value, y: Value, z: Value) -> Value:
    return b(high, b(low, x, y), b(low, b(high, x, y), z))


def _on_face(b: Builder, direction: Vector, *choices: Value) -> Value:
    """The choice for the direction's major axis. Of equal ones, z comes first, and then y."""
    x, y, z = (b(ops.FABS, each) for each in direction)
    flat = b.select(b(ops.FCMP_OGE, y, x), choices[1], choices[0])
    return b.select(b(ops.FCMP_OGE, z, b(ops.MAXNUM, x, y)), choices[2], flat)


def _face_index(b: Builder, direction: Vector) -> Data:
    faces = (
        b.select(b(ops.FCMP_OLT, each, 0), 2 * axis + 1, 2 * axis, to=each.type)
        for axis, each in enumerate(direction)
    )
    return _on_face(b, direction, *faces)


def _face_coordinates(b: Builder, direction: Vector) -> Data:
    x, y, z = direction

    def by_sign(axis: Value, value: Value) -> Value:
        return b.select(b(ops.FCMP_OLT, axis, 0), b(ops.FNEG, value), value)

    s = _on_face(b, direction, by_sign(x, b(ops.FNEG, z)), x, by_sign(z, x))
    t = _on_face(b, direction, b(ops.FNEG, y), by_sign(y, z), b(ops.FNEG, y))
    side = b(ops.FMUL, b(ops.FABS, _on_face(b, direction, x, y, z)), 2)
    return tuple(b(ops.FADD, b(ops.FDIV, each, side), 0.5) for each in (s, t))


def _of_three(expansion: Callable[..., Value]) -> Callable[..., Data]:
    return lambda i, *operands: leafwise(partial(expansion, i.b), *operands)


_WORD = "[iu]32"
# An instruction -> a pattern for the types of its result and operands, and its handler.
_INSTRUCTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    **{
        f"{kind}{name}3AMD": (rf"({'f' if kind == 'F' else '[iu]'}\w+) \1 \1 \1", _of_three(how))
        for kind, (low, high) in _ORDERS.items()
        for name, how in (
            ("Min", partial(_extreme, low)),
            ("Max", partial(_extreme, high)),
            ("Mid", partial(_median, low, high)),
        )
    },
    "CubeFaceIndexAMD": ("f32 f32x3", lambda i, direction: _face_index(i.b, direction)),
    "CubeFaceCoordAMD": ("f32x2 f32x3", lambda i, direction: _face_coordinates(i.b, direction)),
    "TimeAMD": ("[iu]64", lambda i: i.b.append(i.clocks[0], (), ("i64",))[0]),
    **{
        name: (types, AMD_BALLOT[name])
        for name, types in {
            "SwizzleInvocationsAMD": rf"(\w+) \1 {_WORD}x4",
            "SwizzleInvocationsMaskedAMD": rf"(\w+) \1 {_WORD}x3",
            "WriteInvocationAMD": rf"(\w+) \1 \1 {_WORD}",
            "MbcntAMD": f"{_WORD} [iu](32|64)",
        }.items()
    },
}


def instruction(
    invocation: ExchangingInvocation,
    module: Declarations,
    name: str,
    type_ids: Sequence[int],
    operands: Sequence[Data],
) -> Data:
    """`type_ids` are those of the result and the operands."""
    if name not in _INSTRUCTIONS:
        raise Unsupported(f"the instruction {name}")
    pattern, handler = _INSTRUCTIONS[name]
    unsupported.check_types(module, name, pattern, type_ids)
    return cast(Data, handler(invocation, *operands))
