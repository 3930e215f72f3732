"""Runs packages. It needs NumPy and the device's driver, and nothing of the build."""

from halbuild.model.images import Sampler
from halbuild.runtime.buffer import Buffer
from halbuild.runtime.device import Device
from halbuild.runtime.image import Image, SampledImage
from halbuild.runtime.loading import load, open_device
from halbuild.runtime.module import Module
from halbuild.runtime.prepared import PreparedKernel

__all__ = [
    "Buffer",
    "Device",
    "Image",
    "Module",
    "PreparedKernel",
    "SampledImage",
    "Sampler",
    "load",
    "open_device",
]
