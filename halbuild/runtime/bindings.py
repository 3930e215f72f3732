"""Checking the arrays and buffers that a caller binds."""

import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError, counted
from halbuild.model.images import Sampler
from halbuild.model.layout import Binding, Layout, dtype_bytes
from halbuild.package.manifest import Export
from halbuild.runtime import dlpack
from halbuild.runtime.buffer import Buffer, dtype_problem
from halbuild.runtime.commands import Argument, HostArray, Region, as_bytes
from halbuild.runtime.device import Device
from halbuild.runtime.dtypes import are_different_floats, element_name, name_of
from halbuild.runtime.image import Image, SampledImage
from halbuild.runtime.image_bindings import ImageBinder
from halbuild.runtime.tensors import imported

Bindable = NDArray[Any] | Buffer
Resource = Bindable | dlpack.SupportsDLPack | Image | SampledImage | Sampler

_CONVERT = "convert it with `.astype`, or pass its bits with `.view(np.uint8)`"


def bind(
    device: Device,
    export: Export,
    values: Sequence[Resource | Sequence[Resource]],
    images: ImageBinder | None = None,
    *,
    lasting: bool = False,
) -> tuple[tuple[int, ...], list[Argument]]:
    """The arguments of a dispatch, and the index among them of each descriptor's.

    If they are `lasting`, they serve many launches, so none may be a copy of what was given.
    """
    arguments: list[Argument] = []
    indices: list[int] = []
    images = images or ImageBinder(device)
    for binding, given in _descriptors(export, values):
        try:
            value = as_bindable(device, given)
            if lasting and isinstance(value, np.ndarray):
                _check_lasting(binding, value)
            if not binding.is_buffer:
                indices.append(_add(arguments, images.region(export.layout, binding, value)))
                continue
            argument = to_argument(device, value, written=not binding.read_only)
            _check_width(binding, value.dtype)
            check_size(device, binding, nbytes := value.nbytes)
            check_fixed_part(binding, nbytes)
            indices.append(_add(arguments, argument))
        except UsageError as error:
            (fault,) = error.diagnostics
            message = f"{binding.label} of '{export.name}' {fault.message}"
            raise UsageError(message, hint=fault.hint) from None
        if are_different_floats(_float_name(value.dtype), binding.dtype):
            problem = (
                f"holds {element_name(value.dtype)}, and the kernel takes it as {binding.dtype}"
            )
            message = f"{binding.label} of '{export.name}' {problem}: {_CONVERT}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
    return tuple(indices), arguments


def as_bindable(device: Device, value: Any) -> Any:
    """Another library's tensor as an array or a buffer. Anything else stays as it is."""
    if isinstance(value, (Buffer, np.ndarray)) or not dlpack.is_tensor(value):
        return value
    return imported(device, value)


def _check_lasting(binding: Binding, array: NDArray[Any]) -> None:
    if not (binding.is_buffer and array.flags.c_contiguous):
        raise UsageError(
            "is an array that would be copied once, so launches would miss later changes to it",
            hint="pass a C-contiguous array for a buffer, and `device.image(array)` for an image",
        )


def to_argument(device: Device, value: Bindable, *, written: bool) -> Argument:
    """Raises `UsageError`. The caller puts the value's name before the message."""
    if isinstance(value, Buffer):
        return _region(device, value, written)
    if not isinstance(value, np.ndarray):
        kinds = "a NumPy array, a device buffer or a tensor with `__dlpack__`"
        raise UsageError(f"must be {kinds}, not {type(value).__name__}")
    if problem := dtype_problem(value.dtype):
        raise UsageError(f"holds {problem}")
    if written and not value.flags.writeable:
        raise _read_only("array")
    if written and not value.flags.c_contiguous:
        raise UsageError(
            "may be written by the kernel, but the array is not C-contiguous",
            hint="pass `np.ascontiguousarray(array)`, and read the results from that",
        )
    if not value.flags.c_contiguous:
        device.wait()  # A launch may still be writing what is about to be copied.
    return HostArray(as_bytes(np.asarray(value, order="C")), upload=True, download=written)


def _read_only(what: str) -> UsageError:
    return UsageError(
        f"may be written by the kernel, but the {what} is read-only",
        hint="pass a copy, or declare the buffer `readonly` in the kernel",
    )


def check_size(device: Device, binding: Binding, nbytes: int, tensor: str = "") -> None:
    limits = device.limits
    limit = limits.uniform_bytes if binding.type == "uniform" else limits.storage_bytes
    if nbytes > limit:
        subject = tensor and f"'{tensor}' "
        raise UsageError(f"{subject}has {nbytes} bytes, and {device} binds at most {limit}")


def check_fixed_part(binding: Binding, nbytes: int, tensor: str = "") -> None:
    if nbytes < binding.min_bytes:
        subject = tensor and f"'{tensor}' "
        raise UsageError(
            f"{subject}has {nbytes} bytes, and the kernel needs at least {binding.min_bytes}",
            hint="that is the size of its block, without any array of open length",
        )


def _float_name(dtype: np.dtype[Any]) -> str:
    """Finding a name is slow beside a dispatch. The cache cannot tell bits from integers."""
    return _cached_name(dtype, element_name(dtype) if dtype.metadata else "")


@lru_cache
def _cached_name(dtype: np.dtype[Any], bits_of: str) -> str:
    name = bits_of or dtype.name
    return "bf16" if name == "bfloat16" else "f8" if name.startswith("float8") else name_of(dtype)


def _check_width(binding: Binding, dtype: np.dtype[Any]) -> None:
    """Kernels often read an array as another type, but float64 or int64 is usually a mistake."""
    is_default = dtype.itemsize == 8 and dtype in (np.float64, np.int64)
    if is_default and binding.dtype and dtype_bytes(binding.dtype) < 8:
        raise UsageError(
            f"holds {dtype}, and the kernel reads {binding.dtype}",
            hint=_CONVERT,
        )


def overlap(a: Argument, b: Argument) -> bool:
    if isinstance(a, HostArray) and isinstance(b, HostArray):
        return np.may_share_memory(a.data, b.data)
    (one, start, end), (other, other_start, other_end) = _span(a), _span(b)
    return one == other and max(start, other_start) < min(end, other_end)


def _span(argument: Argument) -> tuple[object, int, int]:
    """An address space, and a range in it. Through DLPack, memory may have several owners."""
    if isinstance(argument, HostArray):
        start = argument.data.ctypes.data
        return (dlpack.CPU, 0), start, start + argument.data.nbytes
    memory, start, nbytes = argument
    if memory.shared_address is None:
        return memory, start, start + nbytes
    start += memory.shared_address
    return memory.place, start, start + nbytes


def _region(device: Device, buffer: Buffer, written: bool) -> Region:
    if written and buffer.read_only:
        raise _read_only("tensor")
    if buffer.device is not device:
        raise UsageError(
            f"is a buffer of another device, {buffer.device}",
            hint="make it with `module.device.upload`",
        )
    if buffer.offset % device.limits.alignment:
        raise UsageError(
            f"starts {buffer.offset} bytes into its buffer, and {device} needs a multiple of "
            f"{device.limits.alignment}"
        )
    return buffer.region


def _add(arguments: list[Argument], new: Argument) -> int:
    """An array that is bound twice must be one copy on a GPU, as it is one array on the CPU."""
    twin = None
    for index, old in enumerate(arguments if isinstance(new, HostArray) else ()):
        if not (isinstance(new, HostArray) and isinstance(old, HostArray) and overlap(old, new)):
            continue
        if (old.data.ctypes.data, old.data.size) == (new.data.ctypes.data, new.data.size):
            twin = index
            if new.download:
                arguments[index] = new
        elif old.download or new.download:
            raise UsageError(
                "overlaps part of another binding, and the kernel may write one of them",
                hint="bind the same array twice, or slices of one device buffer",
            )
    if twin is not None:
        return twin
    arguments.append(new)
    return len(arguments) - 1


def list_lengths(layout: Layout, values: object) -> tuple[int, ...]:
    """How many descriptors a dispatch gives each binding. `bind` reports any that do not fit."""
    if not isinstance(values, list | tuple) or len(values) != len(layout.bindings):
        return ()
    return tuple(len(value) or 1 if isinstance(value, list | tuple) else 1 for value in values)


def _descriptors(export: Export, values: Sequence[Any]) -> Iterator[tuple[Binding, Bindable]]:
    bindings = export.layout.bindings
    if not isinstance(values, (list, tuple)):
        raise UsageError(f"`bindings` must be a list or a tuple, not {type(values).__name__}")
    if len(values) != len(bindings):
        labels = ", ".join(binding.label for binding in bindings)
        raise UsageError(
            f"'{export.name}' takes {counted(len(bindings), 'binding')}, not {len(values)}",
            hint=labels and f"in order: {labels}",
        )
    for binding, value in zip(bindings, values, strict=True):
        is_list = isinstance(value, (list, tuple)) and len(value) == binding.count
        if binding.count == 1 and not binding.is_open:
            # A specialisation constant may have given an array of descriptors this length.
            yield binding, value[0] if is_list and not np.isscalar(value[0]) else value
        elif is_list:
            yield from ((binding, element) for element in value)
        else:
            message = f"{binding.label} of '{export.name}' takes a list of "
            message += "one or more " if binding.is_open else f"{binding.count} "
            message += "buffers" if binding.is_buffer else f"{binding.type}s"
            raise UsageError(message)
