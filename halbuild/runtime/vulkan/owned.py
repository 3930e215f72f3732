"""Vulkan objects that live as long as a Python object."""

import weakref

from halbuild.runtime.vulkan.api import Handle, vk


class Owned:
    """Destroys its objects, newest first, with its last reference.

    That is always safe, because every submission is waited for.
    """

    def __init__(self, device: Handle) -> None:
        self._device = device
        self._objects: list[tuple[str, Handle]] = []
        weakref.finalize(self, _destroy, device, self._objects).atexit = False

    def create(self, kind: str, /, **fields: object) -> Handle:
        return self.adopt(kind, vk.create(kind, self._device, **fields))

    def adopt(self, kind: str, handle: Handle) -> Handle:
        self._objects.append((kind, handle))
        return handle


def _destroy(device: Handle, objects: list[tuple[str, Handle]]) -> None:
    for kind, handle in reversed(objects):
        vk.destroy(kind, device, handle)
