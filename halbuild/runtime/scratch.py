"""Room for host arrays on a device that cannot reach them where they are."""

from collections.abc import Callable, Sequence

from halbuild.model.program import aligned
from halbuild.runtime.commands import Argument, HostArray, Memory, Region

_GRANULE = 1 << 20


class Scratch:
    """One allocation that grows to the largest run, since allocating costs more than a dispatch."""

    def __init__(self, allocate: Callable[[int], Memory], alignment: int) -> None:
        self._allocate = allocate
        self._alignment = alignment
        self._memory: Memory | None = None

    def reserve(self, nbytes: int) -> Memory:
        if self._memory is None or self._memory.nbytes < nbytes:
            self._memory = None  # make room first
            self._memory = self._allocate(aligned(nbytes, _GRANULE))
        return self._memory

    def place(self, arguments: Sequence[Argument]) -> list[Region]:
        """Where on the device each argument will be. Equal sizes give equal places."""
        offsets = [0]
        for argument in arguments:
            nbytes = argument.data.nbytes if isinstance(argument, HostArray) else 0
            offsets.append(aligned(offsets[-1] + nbytes, self._alignment))
        # The extra byte is for an empty array at the end, which still needs an address.
        return [
            Region(self.reserve(offsets[-1] + 1), offset, argument.data.nbytes)
            if isinstance(argument, HostArray)
            else argument
            for argument, offset in zip(arguments, offsets, strict=False)
        ]
