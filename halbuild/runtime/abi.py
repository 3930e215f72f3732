"""From a call's arguments to numbers and memory, checked against the function's signature."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature
from itertools import combinations
from typing import Any

import numpy as np

from halbuild.errors import DeviceError, UsageError
from halbuild.model.expression import Number, parse
from halbuild.model.images import ImageShape, texel_format
from halbuild.model.layout import Dtype
from halbuild.model.program import Tensor
from halbuild.package import manifest
from halbuild.runtime.bindings import Bindable, as_bindable, overlap, to_argument
from halbuild.runtime.buffer import Buffer
from halbuild.runtime.commands import Argument, HostArray
from halbuild.runtime.device import Device
from halbuild.runtime.dtypes import NUMPY, buffer_dtype, name_of
from halbuild.runtime.image import Image
from halbuild.runtime.push import fits, pack_scalar


@dataclass(frozen=True)
class BoundCall:
    numbers: dict[str, Number]
    """The dimensions and the scalar inputs."""
    arguments: list[Argument]
    """In the order of `Abi.slots`."""
    results: tuple[Bindable | Image, ...]
    unwritten: tuple[str, ...]
    """The outputs that are neither zeroed nor passed by the caller, and so hold nothing yet."""
    images: dict[str, Any] = field(default_factory=dict)
    """The image or the array of each input and output that has a format."""


class Abi:
    def __init__(self, function: manifest.Function, device: Device) -> None:
        self._function, self._device = function, device
        bound = {name for wave in function.waves for d in wave.dispatches for name in d.bindings}
        self._passed = [t for t in function.inputs if t.name in bound and not t.format]
        self._written = *function.inouts, *function.outputs
        self._taken = *function.inputs, *function.inouts
        tensors = *function.signature.tensors, *(each.tensor for each in function.transients)
        self._images = [t for t in tensors if t.format]
        buffers = [*self._passed, *(t for t in self._written if not t.format)]
        self.slots = {t.name: i for i, t in enumerate(buffers)}
        """The index among a call's arguments of each tensor that is bound as a buffer."""
        self.signature = _signature(function)

    def docstring(self) -> str:
        function = self._function
        paragraphs = (
            function.doc,
            f"{function.name}{function.signature}",
            "Results are NumPy arrays, or stay on the device if any input is there. Pass an\n"
            "output by its name to have it written in place." * bool(function.outputs),
        )
        return "\n\n".join(filter(None, paragraphs))

    def call(self, /, *positional: Any, **named: Any) -> BoundCall:
        function = self._function
        try:
            bound = self.signature.bind(*positional, **named)
        except TypeError as error:
            raise TypeError(f"{function.name}{function.signature}: {error}") from None
        bound.apply_defaults()
        given = bound.arguments
        numbers: dict[str, Number] = {}
        for tensor in function.inputs:
            if not tensor.shape:
                numbers[tensor.name] = self._scalar(tensor, given[tensor.name])
            elif tensor.format:
                given[tensor.name] = self._image(tensor, given[tensor.name])
            elif not isinstance(given[tensor.name], Buffer | Image):
                given[tensor.name] = self._array(tensor, given[tensor.name])
        for tensor in function.inouts:
            given[tensor.name] = self._inout(tensor, given[tensor.name])
        self._bind_dimensions(given, numbers)
        for requirement in function.require:
            requirement.check(function.name, numbers)
        for tensor in self._images:
            shape = ImageShape(texel_format(tensor.format), self._lengths(tensor, numbers)[:-1])
            if problem := shape.problem():
                raise self._error(tensor, f"cannot be made: {problem}")

        arguments = []
        for tensor in self._passed:
            if not tensor.shape:
                packed = pack_scalar(tensor.dtype, numbers[tensor.name])
                given[tensor.name] = np.frombuffer(packed, np.uint8)
            arguments.append(self._argument(tensor, given[tensor.name]))
        on_device = any(isinstance(given[t.name], Buffer | Image) for t in self._taken)
        unwritten = [t.name for t in function.outputs if not t.zeroed and given[t.name] is None]
        images = {tensor.name: given[tensor.name] for tensor in function.inputs if tensor.format}
        for tensor in self._written:
            if tensor.format:
                image = self._output_image(tensor, given[tensor.name], numbers, images, on_device)
                images[tensor.name] = given[tensor.name] = image
            else:
                arguments.append(self._output(tensor, given, numbers, arguments, on_device))
        if images:
            self._check_arrays_apart(given)
        results = tuple(given[tensor.name] for tensor in function.outputs)
        return BoundCall(numbers, arguments, results, tuple(unwritten), images)

    def _error(self, tensor: Tensor, problem: str, hint: str = "") -> UsageError:
        return UsageError(f"'{tensor.name}' of {self._function.name} {problem}", hint=hint)

    def _scalar(self, tensor: Tensor, value: Any) -> Number:
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            value = value.item()
        if not isinstance(value, Number) or not fits(tensor.dtype, value):
            found = repr(value) if isinstance(value, Number | str) else f"a {type(value).__name__}"
            raise self._error(tensor, f"is a scalar of type {tensor.dtype}, and cannot be {found}")
        return float(value) if tensor.floating else int(value)

    def _array(self, tensor: Tensor, value: Any) -> Bindable:
        try:
            value = self._bindable(tensor, value)
        except UsageError as refusal:
            try:  # Some libraries copy to the host what they cannot share.
                return np.asarray(value.__array__())
            except (AttributeError, RuntimeError, TypeError, ValueError):
                raise refusal from None
        try:
            return value if isinstance(value, Buffer) else np.asarray(value)
        except (TypeError, ValueError):
            raise self._error(tensor, f"must be an array, not a {type(value).__name__}") from None

    def _bindable(self, tensor: Tensor, value: Any) -> Any:
        try:
            return as_bindable(self._device, value)
        except UsageError as error:
            (fault,) = error.diagnostics
            raise self._error(tensor, fault.message, fault.hint) from None

    def _inout(self, tensor: Tensor, value: Any) -> Any:
        """Nothing is converted, since the caller would not see what is written to a copy."""
        if value is None:
            signature = f"{self._function.name}{self._function.signature}"
            raise TypeError(f"{signature}: missing a required argument: '{tensor.name}'")
        if not isinstance(value := self._bindable(tensor, value), np.ndarray | Buffer | Image):
            problem = f"is updated in place, and cannot be a {type(value).__name__}"
            raise self._error(tensor, problem, "pass an array, a tensor or a device buffer")
        return self._image(tensor, value) if tensor.format else value

    def _image(self, tensor: Tensor, value: Any) -> Any:
        """The image or the array, with an axis for its channels even if there is only one."""
        if isinstance(value, Image) and value.format == tensor.format:
            return replace(value, has_channel_axis=True)
        if isinstance(value, Image | Buffer):
            raise self._error(tensor, f"must be an image or an array of {tensor}, not {value!r}")
        array = np.asarray(self._array(tensor, value))
        lacks_axis = tensor.shape[-1] == "1" and array.ndim == len(tensor.shape) - 1
        return array[..., None] if lacks_axis else array

    def _output_image(
        self,
        tensor: Tensor,
        value: Any,
        numbers: Mapping[str, Number],
        earlier: Mapping[str, Any],
        on_device: bool,
    ) -> Any:
        if value is None:
            lengths = self._lengths(tensor, numbers)
            shape = ImageShape(texel_format(tensor.format), lengths[:-1])
            if on_device:
                return Image.allocate(self._device, shape)
            return np.empty(lengths, NUMPY[tensor.dtype])
        if not (
            isinstance(value, Image) or (isinstance(value, np.ndarray) and value.flags.writeable)
        ):
            raise self._error(tensor, "must be an image, or an array that can be written")
        self._check_type(tensor, value := self._image(tensor, value))
        self._check_lengths(tensor, value, numbers)
        for name, other in earlier.items():
            if isinstance(value, Image) and isinstance(other, Image) and value.overlaps(other):
                raise self._error(tensor, f"shares memory with '{name}'")
        return value

    def _check_arrays_apart(self, given: Mapping[str, Any]) -> None:
        """An array that stands for an image is copied back, over whatever else was written."""
        tensors = self._function.signature.tensors
        arrays = [t for t in tensors if t.shape and isinstance(given[t.name], np.ndarray)]
        for first, second in combinations(arrays, 2):
            is_written = second not in self._function.inputs
            is_image = first.format or second.format
            if is_written and is_image and np.shares_memory(given[first.name], given[second.name]):
                raise self._error(second, f"shares memory with '{first.name}'")

    def _bind_dimensions(self, given: Mapping[str, Any], numbers: dict[str, Number]) -> None:
        """Bind each named dimension to its length in the first input with it, then check all."""
        tensors = [tensor for tensor in self._taken if tensor.shape]
        for tensor in tensors:
            self._check_type(tensor, given[tensor.name])
            for text, length in zip(tensor.shape, given[tensor.name].shape, strict=True):
                if text.isidentifier():
                    numbers.setdefault(text, length)
        for tensor in tensors:
            self._check_lengths(tensor, given[tensor.name], numbers)

    def _check_type(self, tensor: Tensor, value: Bindable) -> None:
        right_type = value.dtype == NUMPY[tensor.dtype]
        if not right_type or len(value.shape) != len(tensor.shape):
            raise self._error(
                tensor,
                f"must be {tensor}, not {name_of(value.dtype)}{list(value.shape)}",
                hint=_texel_hint(tensor) or ("" if right_type else _type_hint(tensor.dtype)),
            )

    def _check_lengths(
        self, tensor: Tensor, value: Bindable, numbers: Mapping[str, Number]
    ) -> None:
        if (wanted := self._lengths(tensor, numbers)) != value.shape:
            known = ", ".join(f"{name} = {numbers[name]}" for name in sorted(tensor.dimensions))
            raise self._error(
                tensor,
                f"must be {tensor}, not {tensor.dtype}{list(value.shape)}",
                hint=known and f"that is {list(wanted)} in this call, where {known}",
            )

    def _lengths(self, tensor: Tensor, numbers: Mapping[str, Number]) -> tuple[int, ...]:
        try:
            return tensor.lengths(numbers)
        except UsageError as error:
            raise self._error(tensor, f"has no shape: {error.message}") from None

    def _argument(self, tensor: Tensor, value: Bindable, *, written: bool = False) -> Argument:
        try:
            return to_argument(self._device, value, written=written)
        except UsageError as error:
            (fault,) = error.diagnostics
            raise self._error(tensor, fault.message, fault.hint) from None

    def _output(
        self,
        tensor: Tensor,
        given: dict[str, Any],
        numbers: Mapping[str, Number],
        earlier: list[Argument],
        on_device: bool,
    ) -> Argument:
        if fresh := given[tensor.name] is None:
            empty: Any = self._device.empty if on_device else np.empty
            dtype = buffer_dtype(tensor.dtype) if on_device else NUMPY[tensor.dtype]
            try:
                given[tensor.name] = empty(self._lengths(tensor, numbers), dtype)
            except MemoryError as error:
                raise DeviceError(f"no memory for the output '{tensor.name}': {error}") from None
        value = self._bindable(tensor, given[tensor.name])  # The caller gets its own tensor back.
        argument = self._argument(tensor, value, written=True)
        if not fresh:
            self._check_type(tensor, value)
            self._check_lengths(tensor, value, numbers)
            for name, other in zip(self.slots, earlier, strict=False):
                if overlap(argument, other):  # The barriers assume that tensors are distinct.
                    raise self._error(tensor, f"shares memory with '{name}'")
        if isinstance(argument, HostArray) and (fresh or tensor.zeroed):
            return argument._replace(upload=False)
        return argument


def _texel_hint(tensor: Tensor) -> str:
    return tensor.format and f"as an array, that is {tensor.dtype}[{', '.join(tensor.shape)}]"


def _type_hint(wanted: Dtype) -> str:
    if name_of(np.dtype(NUMPY[wanted])) == wanted:
        return f"pass an array of np.{NUMPY[wanted]}"
    return f"NumPy has no {wanted}, so pass its bits as an array of np.{NUMPY[wanted]}"


def _signature(function: manifest.Function) -> Signature:
    parameters = []
    for tensor in function.inputs:
        default: object = parse(tensor.default).evaluate({}) if tensor.default else Parameter.empty
        kind = Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(Parameter(tensor.name, kind, default=default, annotation=str(tensor)))
    # Python wants a default after a default, so `call` looks for an inout that is missing.
    default = None if any(tensor.default for tensor in function.inputs) else Parameter.empty
    parameters += (
        Parameter(t.name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=str(t))
        for t in function.inouts
    )
    parameters += (
        Parameter(tensor.name, Parameter.KEYWORD_ONLY, default=None, annotation=str(tensor))
        for tensor in function.outputs
    )
    results = ", ".join(map(str, function.outputs))
    returned = f"tuple[{results}]" if len(function.outputs) > 1 else results or None
    return Signature(parameters, return_annotation=returned)
