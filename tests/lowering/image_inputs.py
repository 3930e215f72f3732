"""The images and samplers of the differential kernels. A binding's name says what it gets.

In `linear_repeat_mips_rg16f`, the words choose the sampler, four mip levels and the format. Texels
are multiples of 1/4, so that filtering with short weights is exact on every device.
"""

import numpy as np

from halbuild.model.images import FORMAT_NAMES, texel_format
from halbuild.runtime.dtypes import NUMPY

EXTENTS = {1: (300,), 2: (21, 37), 3: (5, 6, 11)}
"""By the number of axes. images.glsl has them too."""

ADDRESS_MODES = {"repeat": "repeat", "mirror": "mirror", "border": "border", "once": "mirror-clamp"}
PLAIN_FORMATS = {"f32": "rgba32f", "i32": "rgba32i", "u32": "rgba32ui"}


def sampler_for(device, words):
    return device.sampler(
        "linear" if "linear" in words else "nearest",
        [ADDRESS_MODES[word] for word in words if word in ADDRESS_MODES] or "clamp",
        mip_filter="linear" if "trilinear" in words else "nearest",
        border=next((word for word in words if word in ("black", "white")), "transparent"),
        normalized="unnormalised" not in words,
    )


def texels(random, format, extents):
    format = texel_format(format)
    shape, dtype = (*extents, format.channels), np.dtype(NUMPY[format.dtype])
    if dtype.kind == "f":
        return (random.integers(-16, 16, shape) / 4).astype(dtype)
    bits = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    if format.name == "r11f_g11f_b10f":  # With a low bit of each exponent clear, none is a NaN.
        bits &= ~np.uint32(1 << 6 | 1 << 17 | 1 << 27)
    return bits


def resource(device, binding, element):
    """What one descriptor of a binding gets."""
    words = binding.name.split("_")
    if binding.type == "sampler":
        return sampler_for(device, words if element == 0 else ["linear", "repeat"])
    wanted, random = binding.image, np.random.default_rng([binding.ordinal, element])
    named = [word for word in words if word in FORMAT_NAMES[1:]]
    format = wanted.format or [*named[element:], PLAIN_FORMATS[wanted.sampled_type]][0]
    levels = 4 if "mips" in words else 1
    image = device.empty_image(EXTENTS[wanted.axes], format, levels=levels, layered=wanted.arrayed)
    for level in map(image.level, range(levels)):
        level.write(texels(random, format, level.shape[:-1]))
    return image.sampled(sampler_for(device, words)) if binding.has_sampler else image
