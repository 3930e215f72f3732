"""Shared memory of the reader's own, through which invocations exchange parts of matrices."""

from dataclasses import replace

from halbuild.lowering.ir import Access, Body, Instruction, MemoryObject, walk

_NAME = "matrices"


class Scratch:
    def __init__(self) -> None:
        self._whole, self._size = MemoryObject("shared", _NAME), 0
        self._divided: dict[int, MemoryObject] = {}

    def for_workgroup(self, size: int) -> MemoryObject:
        """One memory serves every use, and `give_size` makes it as large as the largest."""
        self._size = max(self._size, size)
        return self._whole

    def for_subgroups(self, size: int, count: int) -> MemoryObject:
        """Subgroups do not wait for one another, so each way to divide a memory needs its own."""
        return self._divided.setdefault(size, MemoryObject("shared", _NAME, size=size * count))

    def give_size(self, body: Body) -> None:
        sized = replace(self._whole, size=self._size)
        for each in walk(body) if self._size else ():
            match each:
                case Instruction(detail=Access() as access) if access.memory is self._whole:
                    each.detail = replace(access, memory=sized)
