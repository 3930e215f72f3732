"""Declaring a function's tensors and dimensions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from halbuild.errors import SpecError
from halbuild.model.expression import parse
from halbuild.model.images import ImageShape, texel_format
from halbuild.model.program import Tensor
from halbuild.spec import limits
from halbuild.spec.functions.scope import Scope
from halbuild.spec.functions.weights import check_name
from halbuild.spec.nodes import Text
from halbuild.spec.schema import FunctionKeys, InputKeys, TensorKeys, WrittenKeys


def inputs_of(function: FunctionKeys) -> dict[Text, InputKeys]:
    return {
        name: given if isinstance(given, InputKeys) else InputKeys(given)
        for name, given in function.inputs.items()
    }


def declare_tensors(scope: Scope, function: FunctionKeys) -> None:
    for name in (*function.inputs, *function.inouts, *function.outputs, *function.transients):
        scope.declare(name, "a tensor")
        if name in scope.weights.constants:
            raise SpecError(f"'{name}' is the name of a constant", name.where)
        if scope.weights.is_parameter(name):
            raise SpecError(f"'{name}' is the name of a parameter", name.where)
    scope.inputs.update(function.inputs)
    for name, keys in function.inouts.items():
        if not keys.shape:
            hint = "give it the shape [1]"
            raise SpecError("an inout cannot be a scalar", name.where, hint=hint)
    for (_, before), (name, after) in pairwise(inputs_of(function).items()):
        if before.default and not after.default:
            message = f"'{name}' needs a default, since it follows an input with one"
            raise SpecError(message, name.where)


def new_dimensions(scope: Scope, keys: TensorKeys) -> Iterator[tuple[int, str]]:
    """Declares each new name that stands alone in a shape, and gives its axis."""
    for axis, length in enumerate(keys.shape):
        if length.isidentifier() and length not in scope.declared:
            check_name(length, "a dimension")
            scope.declared[length] = length
            yield axis, str(length)


def read_input(scope: Scope, name: Text, keys: InputKeys) -> Tensor:
    tensor = read_tensor(scope, name, keys)
    if keys.default is None:
        return tensor
    if keys.shape:
        raise SpecError("only a scalar input can have a default", keys.default.where)
    default = scope.expression(keys.default, whole=not tensor.floating)
    if parse(default).names:
        raise SpecError("a default cannot depend on other inputs", keys.default.where)
    return replace(tensor, default=default)


def read_written(scope: Scope, name: Text, keys: WrittenKeys, *, zeroed: bool) -> Tensor:
    tensor = read_tensor(scope, name, keys)
    return replace(tensor, zeroed=zeroed if keys.zeroed is None else keys.zeroed)


def read_tensor(scope: Scope, name: Text, keys: TensorKeys) -> Tensor:
    if keys.format is not None:
        return _image(scope, name, keys, keys.format)
    if keys.dtype is None:
        hint = "an image has `format` in its place"
        raise SpecError("the key 'dtype' is missing", keys.node.where, hint=hint)
    if keys.dtype == "bool" and (keys.shape or not isinstance(keys, InputKeys)):
        hint = "use u32 for GLSL's bool, or u8 for NumPy's"
        raise SpecError("only a scalar input can be a bool", name.where, hint=hint)
    if len(keys.shape) > limits.RANK:
        raise SpecError(f"a shape has at most {limits.RANK} lengths", name.where)
    tensor = Tensor(str(name), keys.dtype, tuple(map(scope.count, keys.shape)))
    if not tensor.dimensions:
        with SpecError.amending(where=name.where):
            tensor.lengths({})
    return tensor


def _image(scope: Scope, name: Text, keys: TensorKeys, spelt: Text) -> Tensor:
    if keys.dtype:
        raise SpecError("an image has a `format`, and no `dtype`", keys.node.key("dtype").where)
    if not 1 <= len(keys.shape) <= 3:
        raise SpecError("an image's shape is [[depth,] height,] width", name.where)
    with SpecError.amending(where=spelt.where):
        format = texel_format(str(spelt))
    extents = tuple(map(scope.count, keys.shape))
    # An extent that each call chooses is at least 1.
    least = tuple(1 if each.names else each.count({}) for each in map(parse, extents))
    if problem := ImageShape(format, least).problem():
        raise SpecError(problem, name.where)
    return Tensor(str(name), format.dtype, (*extents, str(format.channels)), format=format.name)
