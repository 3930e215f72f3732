"""Raising a GPU's clock before something is timed on it.

A search or a short kernel leaves a GPU mostly idle. After about two seconds of that, NVIDIA's
Vulkan driver lowers the clock, and a kernel takes up to five times as long. A full load raises the
clock again within 0.4 s. CUDA keeps it high by itself.
"""

import math
from functools import cache
from time import monotonic

from halbuild.runtime.commands import Recording, Region, Zero
from halbuild.runtime.device import Device

_LOAD_SECONDS, _WARM_SECONDS = 0.4, 1.2
_FILLED_BYTES, _FILLS = 1 << 20, 512

_warm_until: dict[Device, float] = {}


def warm_up(device: Device) -> None:
    """Call this before each timed run. It does nothing if the device is still warm."""
    if device.kind == "vulkan" and monotonic() > _warm_until.get(device, -math.inf):
        load, end = _load(device), monotonic() + _LOAD_SECONDS
        while monotonic() < end:
            device.run_recording(load, [])
        _warm_until[device] = monotonic() + _WARM_SECONDS


@cache
def _load(device: Device) -> Recording:
    """It only fills a buffer, since a user's kernel may not be safe to repeat on its own output."""
    region = Region(device.allocate(_FILLED_BYTES), 0, _FILLED_BYTES)
    return device.record([[Zero(region, _FILLED_BYTES)]] * _FILLS)
