"""Matching a call's arguments with a function's signature, as the runtime does, but in symbols."""

from collections import defaultdict

from halbuild.errors import SpecError, counted, suggest
from halbuild.model.algebra import in_sum, simplified
from halbuild.model.expression import parse
from halbuild.model.layout import dtype_bytes
from halbuild.model.program import Tensor, is_floating
from halbuild.spec.functions.scope import Scope
from halbuild.spec.functions.slices import TensorPart, split_subscript
from halbuild.spec.functions.tensors import (
    declare_tensors,
    inputs_of,
    new_dimensions,
    read_input,
    read_tensor,
    read_written,
)
from halbuild.spec.nodes import Text
from halbuild.spec.schema import CallKeys, FunctionKeys, InputKeys, TensorKeys


class Call:
    """Making one checks the arguments, and gives the called function its `scope`."""

    def __init__(self, keys: CallKeys, function: FunctionKeys, caller: Scope) -> None:
        self._name, self._function, self._caller = keys.call, function, caller
        self.scope = caller.inner()
        self.zeroed: list[tuple[TensorPart, Text]] = []
        """What is given for the outputs that start as zeros."""
        declare_tensors(self.scope, function)
        self._inputs = inputs_of(function)
        self._given = self._arguments(keys)
        taken: dict[Text, TensorKeys] = {n: k for n, k in self._inputs.items() if k.shape}
        taken |= function.inouts
        for name, input_keys in self._inputs.items():
            if not input_keys.shape:
                self._pass_scalar(name, input_keys)
        for name in (*taken, *function.outputs):
            self.scope.tensors[str(name)] = self._part(name)
        for name, tensor_keys in taken.items():
            part = self.scope.tensors[name]
            for axis, dimension in new_dimensions(self.scope, tensor_keys):
                # Another rank is reported with the whole type, below.
                self.scope.numbers[dimension] = part.length(axis) if axis < len(part.shape) else "1"
        for name, tensor_keys in taken.items():
            self._check_type(name, tensor_keys, read_tensor(self.scope, name, tensor_keys))
        self.scope.define_sizes(function.sizes)
        for name, output_keys in function.outputs.items():
            output = read_written(self.scope, name, output_keys, zeroed=True)
            self._check_type(name, output_keys, output)
            if output.zeroed:
                self.zeroed.append((self.scope.tensors[name], self._given[name]))
        sharing: dict[str, list[Text]] = defaultdict(list)
        for name in (*taken, *function.outputs):
            earlier = sharing[self.scope.tensors[name].tensor.name]
            for other in earlier if name not in self._inputs else ():
                self._check_apart(other, name)
            earlier.append(name)

    def _arguments(self, keys: CallKeys) -> dict[Text, Text]:
        names = [*self._inputs, *self._function.inouts, *self._function.outputs]
        hint, where = f"in order: {', '.join(names)}", keys.call.where
        if isinstance(keys.arguments, dict):
            given = keys.arguments
        elif len(keys.arguments) == len(names):
            given = dict(zip(names, keys.arguments, strict=True))
        else:
            takes = counted(len(names), "argument")
            message = f"'{self._name}' takes {takes}, not {len(keys.arguments)}"
            raise SpecError(message, where, hint=hint)
        for name in sorted(given.keys() - set(names)):
            message = f"'{self._name}' has no input, inout or output '{name}'"
            raise SpecError(message, name.where, hint=suggest(name, names))
        for name in names:
            if name not in given and not (name in self._inputs and self._inputs[name].default):
                raise SpecError(f"'{self._name}' needs an argument for '{name}'", where)
        return {name: self._caller.filled(text) for name, text in given.items()}

    def _pass_scalar(self, name: Text, keys: InputKeys) -> None:
        scalar = read_input(self.scope, name, keys)
        floating, text = is_floating(scalar.dtype), self._given.get(name)
        value = self._caller.expression(text, whole=not floating) if text else scalar.default
        where = (text or keys.default or self._name).where
        if not value:
            raise SpecError(f"'{self._name}' needs an argument for '{name}'", where)
        passed = self._caller.tensors.get(text.strip()) if text else None
        with SpecError.amending(where=where):
            if passed and passed.tensor.dtype == scalar.dtype:
                self.scope.tensors[str(name)] = passed
            elif floating:
                value = self._floating(value)
            else:
                value = simplified(value)
                self._check_range(scalar, value)
        self.scope.numbers[str(name)] = value

    def _floating(self, value: str) -> str:
        """The called function divides it as a float."""
        expression, fractional = parse(value), self._caller.fractional
        if expression.truncates(fractional):
            hint = "write `1.0 * a / b`, or `a // b` if you mean it"
            raise SpecError("`/` rounds whole numbers down", hint=hint)
        return parse(f"1.0 * ({value})").text if expression.is_whole(fractional) else value

    def _check_range(self, scalar: Tensor, value: str) -> None:
        bits = 1 if scalar.dtype == "bool" else 8 * dtype_bytes(scalar.dtype)
        lowest = -(2 ** (bits - 1)) if scalar.dtype[0] == "i" else 0
        subject = f"'{scalar.name}' of '{self._name}' is of type {scalar.dtype}"
        limits = [(str(lowest), "<=", value), (value, "<", str(lowest + 2**bits))]
        # No arithmetic on a device's sizes leaves 64 bits, in which C would have to check that.
        for limit in limits if bits < 64 else limits[:1] if lowest == 0 else ():
            self.scope.requirements.compare(*limit, subject, f"{subject}, and cannot be {value}")

    def _part(self, name: Text) -> TensorPart:
        text = self._given[name]
        part, own = self._caller.part(text), split_subscript(text)[0]
        if name not in self._inputs and (
            own in self._caller.inputs or own not in self._caller.tensors
        ):
            message = f"'{self._name}' writes its '{name}', and '{own}' can only be read"
            raise SpecError(message, text.where, hint="pass a transient, an inout or an output")
        return part

    def _check_type(self, name: Text, keys: TensorKeys, wanted: Tensor) -> None:
        part, where = self.scope.tensors[name], self._given[name].where
        typed = f"{keys.format or keys.dtype}[{', '.join(keys.shape)}]"
        subject = f"'{name}' of '{self._name}' is {typed}"
        same_rank = len(part.shape) == len(wanted.shape)
        filled_in = f", here {wanted}" if same_rank and str(wanted) != typed else ""
        problem = f"{subject}{filled_in}, and `{self._given[name]}` is {part}"
        if not same_rank or (part.tensor.dtype, part.tensor.format) != (
            wanted.dtype,
            wanted.format,
        ):
            raise SpecError(problem, where)
        with SpecError.amending(where=where):
            for given, length in zip(part.shape, wanted.shape, strict=True):
                self.scope.requirements.compare(given, "==", length, subject, problem)

    def _check_apart(self, first: Text, second: Text) -> None:
        """A function's barriers and zeros assume that what it writes is a tensor of its own."""
        a, b = self.scope.tensors[first], self.scope.tensors[second]
        requirements, ways = self.scope.requirements, []
        for (a_start, a_stop), (b_start, b_stop) in zip(a.ranges, b.ranges, strict=False):
            for stop, start in ((a_stop, b_start), (b_stop, a_start)):
                if requirements.is_at_most(stop, start):
                    return
                if not requirements.is_at_most(f"({start}) + 1", stop):
                    ways.append(f"{in_sum(stop)} <= {in_sum(start)}")
        subject = f"'{first}' and '{second}' of '{self._name}'"
        with SpecError.amending(where=self._given[second].where):
            reason, problem = f"{subject} must not overlap", f"{subject} share memory"
            requirements.add(" or ".join(ways) or "false", reason, problem)
