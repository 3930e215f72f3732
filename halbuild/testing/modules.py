"""Modules that each serve one test."""

from functools import lru_cache

from halbuild.package.manifest import Export
from halbuild.runtime import Device, Module


class SharingModule(Module):
    """Such modules share their loaded binaries, since thousands of tests may have one library."""

    def _load(self, export: Export, binary: bytes) -> object:
        return _loaded(self.device, binary)


@lru_cache(maxsize=4)
def _loaded(device: Device, binary: bytes) -> object:
    return device.load(binary)
