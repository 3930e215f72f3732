"""One dispatch of a function, with all that can be worked out before any call."""

from collections.abc import Mapping

from halbuild.model.expression import Number, parse
from halbuild.model.program import Dispatch
from halbuild.runtime.commands import Grid, Kernel
from halbuild.runtime.device import Device
from halbuild.runtime.grid import checked_grid, covering
from halbuild.runtime.push import MISFIT, element_offsets, misfit, store_scalar


class Site:
    def __init__(self, dispatch: Dispatch, kernel: Kernel) -> None:
        self.kernel, layout = kernel, kernel.export.layout
        self.bindings = list(zip(dispatch.bindings, layout.descriptors, strict=True))
        counts = *dispatch.workload, *dispatch.workgroups, "1", "1"
        self._counts = [parse(count) for count in counts[:3]]
        self._in_invocations = bool(dispatch.workload)
        self._push_bytes = 4 * layout.constant_count
        self._pushed = [
            (constant, offset, parse(text))
            for constant in layout.push_constants
            for offset, text in zip(
                element_offsets(constant), dispatch.push[constant.name].elements, strict=True
            )
        ]
        self.pushed_names = frozenset().union(*(value.names for _, _, value in self._pushed))

    def workgroups(self, device: Device, numbers: Mapping[str, Number]) -> Grid:
        export, counts = self.kernel.export, [count.count(numbers) for count in self._counts]
        workgroups = covering(export, counts) if self._in_invocations else counts
        return checked_grid(device, export, workgroups)

    def push_constants(self, numbers: Mapping[str, Number]) -> bytes:
        block = bytearray(self._push_bytes)
        for constant, offset, expression in self._pushed:
            value = expression.evaluate(numbers)
            try:
                store_scalar(block, offset, constant.dtype, value)
            except MISFIT:
                raise misfit(self.kernel.export, constant, value) from None
        return bytes(block)
