"""The memory that a module's functions share: its constant pools and one arena."""

from collections.abc import Callable

import numpy as np

from halbuild.package.archive import Package
from halbuild.runtime.commands import Memory, Region
from halbuild.runtime.device import Device


class Resources:
    def __init__(self, package: Package, device: Device, on_move: Callable[[], None]) -> None:
        """`on_move` must drop every reference to the arena."""
        self._package, self._device, self._on_move = package, device, on_move
        self._constants = {constant.name: constant for constant in package.manifest.constants}
        self._pools: dict[int, Memory] = {}
        self._arena: Memory | None = None

    def constant(self, name: str) -> Region:
        """A pool reaches the device once, when the first of its constants is needed."""
        constant = self._constants[name]
        if constant.pool not in self._pools:
            mapped = self._package.map(self._package.manifest.constant_pools[constant.pool].binary)
            self._pools[constant.pool] = self._device.hold(np.frombuffer(mapped, np.uint8))
        return Region(self._pools[constant.pool], constant.offset, constant.bytes)

    def arena(self, nbytes: int) -> Memory:
        """Calls take turns, so one arena serves them all. It grows to the largest."""
        # An empty transient at the very end still needs an address inside.
        if self._arena is None or self._arena.nbytes <= nbytes:
            self._arena = None
            self._on_move()
            self._arena = self._device.allocate(nbytes + 1)
        return self._arena

    def release(self) -> None:
        self._pools.clear()
        self._arena = None
        self._on_move()
