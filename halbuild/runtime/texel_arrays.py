"""NumPy arrays as texels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.model.images import FORMAT_NAMES, ImageShape, TexelFormat, texel_format
from halbuild.model.layout import Binding, Dtype
from halbuild.runtime.dtypes import NUMPY


def natural_format(
    dtype: np.dtype[Any], channels: int, sampled_type: Dtype | None = None
) -> TexelFormat:
    """The format that holds such texels as they are. Small integers are taken as normalised."""
    for format in map(texel_format, FORMAT_NAMES[1:]):
        is_same = dtype == NUMPY[format.dtype] and channels == format.channels
        if is_same and not format.is_packed and sampled_type in (None, format.sampled_type):
            return format
    seen_as = f" that a kernel sees as {sampled_type}" if sampled_type else ""
    raise UsageError(
        f"no image format has texels of {dtype}[{channels}]{seen_as}",
        hint="the last axis has 1, 2 or 4 channels, and `device.image(array, format=...)` converts",
    )


def extents_of(shape: tuple[int, ...], format: TexelFormat) -> tuple[int, ...]:
    """An array's shape without its channels. The axis of a single channel may be left out."""
    has_axis = len(shape) > 1 and shape[-1] == format.channels
    extents = shape[:-1] if has_axis else shape
    if not (has_axis or format.channels == 1) or not 1 <= len(extents) <= 3:
        raise UsageError(
            f"a {format.name} image cannot have the shape {list(shape)}",
            hint=f"its shape is [[depth,] height,] width, {format.channels}",
        )
    return extents


def format_at(binding: Binding, dtype: np.dtype[Any], shape: tuple[int, ...]) -> TexelFormat:
    """The format as which a binding takes an array or a buffer, whose bits stay as they are.

    An error's message follows the name of the binding.
    """
    wanted = binding.image
    assert wanted
    if wanted.format:
        if dtype != (stored := NUMPY[(format := texel_format(wanted.format)).dtype]):
            raise UsageError(
                f"is declared as {wanted.format}, which is stored as {stored}, not {dtype}",
                hint=f'`module.device.image(array, format="{wanted.format}")` converts an array',
            )
        return format
    with _at_a_binding():
        channels = shape[-1] if len(shape) > wanted.axes else 1
        return natural_format(dtype, channels, wanted.sampled_type)


def shape_at(binding: Binding, dtype: np.dtype[Any], shape: tuple[int, ...]) -> ImageShape:
    """The binding tells a width of 1 from a single channel, and layers from a volume."""
    assert binding.image
    format, axes = format_at(binding, dtype, shape), binding.image.axes
    with _at_a_binding():
        lacks_channels = format.channels == 1 and len(shape) == axes
        extents = extents_of((*shape, 1) if lacks_channels else shape, format)
        if 0 in extents:
            raise UsageError("the array is empty")
    return ImageShape(format, extents, layered=binding.image.arrayed and len(extents) == axes)


@contextmanager
def _at_a_binding() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        (fault,) = error.diagnostics
        raise UsageError(f"takes an image, and {fault.message}", hint=fault.hint) from None


def as_texels(array: NDArray[Any], format: TexelFormat) -> NDArray[Any]:
    """A C-contiguous array of the format's type. Floats are rounded as a kernel's store would."""
    dtype, kind = np.dtype(NUMPY[format.dtype]), array.dtype.kind
    if dtype.kind == "f" and kind in "biuf":
        with np.errstate(over="ignore"):
            return np.asarray(array, dtype, order="C")
    if kind == "f" and format.encoding.endswith("norm") and not format.is_packed:
        clamped = np.clip(np.nan_to_num(array.astype(float)), -(format.encoding == "snorm"), 1)
        return np.asarray(np.rint(clamped * np.iinfo(dtype).max), dtype, order="C")
    if kind not in "biu":
        raise UsageError(f"a {format.name} image holds {dtype}, and cannot take {array.dtype}")
    texels = np.asarray(array, dtype, order="C")
    if not np.can_cast(array.dtype, dtype) and (texels != array).any():
        raise UsageError(f"a {format.name} image holds {dtype}, and the array exceeds its range")
    return texels


def halved(texels: NDArray[Any], extents: tuple[int, ...], format: TexelFormat) -> NDArray[Any]:
    """The next mip level: the mean of the texels that each one covers, or of integers the first."""
    if format.is_integer or format.is_packed:
        lengths = zip(texels.shape, extents, strict=False)
        return texels[np.ix_(*(np.arange(new) * old // new for old, new in lengths))]
    mean = texels.astype(float)
    for axis, (old, new) in enumerate(zip(texels.shape, extents, strict=False)):
        starts = np.arange(new) * old // new
        counts = np.diff(starts, append=old).reshape(-1, *[1] * (mean.ndim - axis - 1))
        mean = np.add.reduceat(mean, starts, axis) / counts
    return (mean if format.encoding == "float" else np.rint(mean)).astype(texels.dtype)
