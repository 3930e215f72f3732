"""A dispatch that is checked once and launched many times."""

from collections.abc import Callable

from halbuild.runtime.device import Device
from halbuild.runtime.push import Push


class PreparedKernel:
    """What `Module.prepare` returns. It keeps its kernel and its bindings alive."""

    def __init__(
        self,
        device: Device,
        start: Callable[[bytes], None],
        pack: Callable[[Push], bytes],
        push: Push,
    ) -> None:
        self._device, self._start, self._pack = device, start, pack
        self._block = None if push is None else pack(push)

    def launch(self, push: Push = None) -> None:
        """Start the kernel, and do not wait. `push` replaces the push constants for this launch."""
        block = self._block if push is None and self._block is not None else self._pack(push)
        self._device.in_turn(self._start, block)
