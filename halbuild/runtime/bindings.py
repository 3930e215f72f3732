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
from halbuild.runtime.buffer import Buffer, dtype_problem
from halbuild.runtime.commands import Argument, HostArray, Region, as_bytes
from halbuild.runtime.device import Device
from halbuild.runtime.dtypes import are_different_floats, name_of
from halbuild.runtime.image import Image, SampledImage
from halbuild.runtime.image_bindings import ImageBinder

Bindable = NDArray[Any] | Buffer
Resource = Bindable | Image | SampledImage | Sampler

_CONVERT = "convert it with `.astype`, or pass its bits with `.view(np.uint8)`"


def bind(
    device: Device,
    export: Export,
    values: Sequence[Resource | Sequence[Resource]],
    images: ImageBinder | None = None,
) -> tuple[tuple[int, ...], list[Argument]]:
    """The arguments of a dispatch, and the index among them of each descriptor's."""
    arguments: list[Argument] = []
    indices: list[int] = []
    images = images or ImageBinder(device)
    for binding, value in _descriptors(export, values):
        try:
            if not binding.is_buffer:
                indices.append(_add(arguments, images.region(export.layout, binding, value)))
                continue
            argument = to_argument(device, value, written=not binding.read_only)
            _check_width(binding, value.dtype)
            check_size(device, binding, value.nbytes)
            check_fixed_part(binding, value.nbytes)
            indices.append(_add(arguments, argument))
        except UsageError as error:
            (fault,) = error.diagnostics
            message = f"{binding.label} of '{export.name}' {fault.message}"
            raise UsageError(message, hint=fault.hint) from None
        if are_different_floats(_float_name(value.dtype), binding.dtype):
            problem = f"holds {value.dtype}, and the kernel takes it as {binding.dtype}"
            message = f"{binding.label} of '{export.name}' {problem}: {_CONVERT}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    return tuple(indices), arguments


def to_argument(device: Device, value: Bindable, *, written: bool) -> Argument:
    """Raises `UsageError`. The caller puts the value's name before the message."""
    if isinstance(value, Buffer):
        return _region(device, value)
    if not isinstance(value, np.ndarray):
        raise UsageError(f"must be a NumPy array or a device buffer, not {type(value).__name__}")
    if problem := dtype_problem(value.dtype):
        raise UsageError(f"holds {problem}")
    if written and not value.flags.writeable:
        raise UsageError(
            "may be written by the kernel, but the array is read-only",
            hint="pass a copy, or declare the buffer `readonly` in the kernel",
        )
    if written and not value.flags.c_contiguous:
        raise UsageError(
            "may be written by the kernel, but the array is not C-contiguous",
            hint="pass `np.ascontiguousarray(array)`, and read the results from that",
        )
    return HostArray(as_bytes(np.asarray(value, order="C")), upload=True, download=written)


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


@lru_cache
def _float_name(dtype: np.dtype[Any]) -> str:
    """Libraries add a bf16 to NumPy, under one name. Finding a name is slow beside a dispatch."""
    return "bf16" if dtype.name == "bfloat16" else name_of(dtype)


def _check_width(binding: Binding, dtype: np.dtype[Any]) -> None:
    """Kernels often read an array as another type, but float64 or int64 is usually a mistake."""
    if binding.dtype and dtype_bytes(binding.dtype) < 8 and dtype in (np.float64, np.int64):
        raise UsageError(
            f"holds {dtype}, and the kernel reads {binding.dtype}",
            hint=_CONVERT,
        )


def overlap(a: Argument, b: Argument) -> bool:
    if isinstance(a, Region) and isinstance(b, Region):
        end = min(a.offset + a.nbytes, b.offset + b.nbytes)
        return a.memory is b.memory and max(a.offset, b.offset) < end
    return (
        isinstance(a, HostArray)
        and isinstance(b, HostArray)
        and np.may_share_memory(a.data, b.data)
    )


def _region(device: Device, buffer: Buffer) -> Region:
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
    for index, old in enumerate(arguments):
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
    if not isinstance(values, list | tuple):
        raise UsageError(f"`bindings` must be a list or a tuple, not {type(values).__name__}")
    if len(values) != len(bindings):
        labels = ", ".join(binding.label for binding in bindings)
        raise UsageError(
            f"'{export.name}' takes {counted(len(bindings), 'binding')}, not {len(values)}",
            hint=labels and f"in order: {labels}",
        )
    for binding, value in zip(bindings, values, strict=True):
        is_list = isinstance(value, list | tuple) and len(value) == binding.count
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
