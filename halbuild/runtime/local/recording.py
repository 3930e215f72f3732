"""Waves as the tables that pool.ll walks."""

import math
import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from halbuild.runtime.commands import Argument, Kernel, Recording, Region, Waves, align
from halbuild.runtime.local.memory import ALIGNMENT, HostMemory
from halbuild.runtime.local.pool import Pool

STEP = struct.Struct("3P3I4xP4Q")
"""`%step` in pool.ll."""

_TICKETS_PER_THREAD = 16
"""Enough to even out workgroups of unequal cost, and few enough that claiming them is free."""


@dataclass(frozen=True, eq=False)
class LocalKernel(Kernel):
    address: int


class LocalRecording(Recording):
    def __init__(self, pool: Pool, waves: Waves) -> None:
        self._pool = pool
        self._waves = waves  # keeps the directly bound memory alive
        launches = [launch for wave in waves for launch in wave]
        bindings = [binding for launch in launches for binding in launch.bindings]
        self._indirect = [(i, b) for i, b in enumerate(bindings) if isinstance(b, int)]
        direct = [b if isinstance(b, Region) else None for b in bindings]
        self._pointers = array("Q", [b.memory.address + b.offset if b else 0 for b in direct])
        self._sizes = array("Q", [b.nbytes if b else 0 for b in direct])
        self._constants = array("Q", b"".join(_padded(launch.constants) for launch in launches))
        self._steps = array("Q")
        self._tickets = self._helpers = 0
        self._write_steps()

    def _write_steps(self) -> None:
        pointers, sizes, constants = map(_address, (self._pointers, self._sizes, self._constants))
        for wave in self._waves:
            barrier = self._tickets
            for kernel, grid, bindings, words in wave:
                assert isinstance(kernel, LocalKernel)
                workgroups, first = math.prod(grid), self._tickets
                per_ticket = -(-workgroups // (self._pool.threads * _TICKETS_PER_THREAD))
                self._tickets += -(-workgroups // per_ticket)
                dispatch = pointers, sizes, constants, *grid
                schedule = per_ticket, first, self._tickets, barrier
                self._steps.frombytes(STEP.pack(*dispatch, kernel.address, *schedule))
                pointers += 8 * len(bindings)
                sizes += 8 * len(bindings)
                constants += align(len(words), 8)
            self._helpers = max(self._helpers, min(self._tickets - barrier, self._pool.threads) - 1)

    def run(self, arguments: Sequence[Argument]) -> None:
        places, copies = [], []
        for argument in arguments:
            if isinstance(argument, Region):
                places.append((argument.memory.address + argument.offset, argument.nbytes))
                continue
            address, nbytes = argument.data.ctypes.data, argument.data.nbytes
            if address % ALIGNMENT:  # a slice such as x[1:]
                copy = HostMemory.allocate(nbytes)
                copy.write(0, argument.data)
                copies.append((argument, copy))
                address = copy.address
            places.append((address, nbytes))
        for slot, index in self._indirect:
            self._pointers[slot], self._sizes[slot] = places[index]
        self._pool.run(_address(self._steps), self._tickets, self._helpers)
        for argument, copy in copies:
            if argument.download:
                copy.read(0, argument.data)


def _padded(words: bytes) -> bytes:
    return words.ljust(align(len(words), 8), b"\0")


def _address(table: "array[int]") -> int:
    return table.buffer_info()[0]
