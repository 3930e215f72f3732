"""Runs packages. It needs NumPy and the device's driver, and nothing of the build."""

from halbuild.runtime.buffer import Buffer
from halbuild.runtime.device import Device
from halbuild.runtime.loading import load, open_device
from halbuild.runtime.module import Module

__all__ = ["Buffer", "Device", "Module", "load", "open_device"]
