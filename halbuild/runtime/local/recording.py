"""Waves as the tables that the thread pool walks."""

import math
import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from halbuild.host.thread_pool import NativeThreadPool
from halbuild.model.image_descriptors import kernel_words
from halbuild.model.layout import BINDING_ALIGNMENT
from halbuild.model.program import aligned
from halbuild.runtime.commands import (
    Argument,
    Command,
    Grid,
    HostArray,
    Kernel,
    Recording,
    Region,
    Waves,
    Zero,
)
from halbuild.runtime.local.memory import HostMemory
from halbuild.runtime.tables import DescriptorTables

STEP = struct.Struct("3P3I4xP4Q")
"""`halbuild_scheduled` in llvm_cpu/support/scheduler.h."""

_TICKETS_PER_THREAD = 16
"""This is enough to balance workgroups of unequal cost, and claiming so few costs little."""

_ZERO_BYTES = 1 << 16
"""One workgroup of `halbuild_pool_zero` fills this many bytes."""


@dataclass(frozen=True, eq=False)
class LocalKernel(Kernel):
    address: int


class _LocalStep(NamedTuple):
    kernel: int
    workgroups: Grid
    bindings: tuple[Region | int, ...]
    constants: bytes | int
    constant_bytes: int


class LocalRecording(Recording):
    def __init__(self, pool: NativeThreadPool, waves: Waves, *, is_serial: bool = False) -> None:
        self._pool = pool
        self._tables = DescriptorTables(waves, HostMemory.allocate)
        self._waves = [[self._step(command) for command in wave] for wave in self._tables.waves]
        steps = [step for wave in self._waves for step in wave]
        bindings = [binding for step in steps for binding in step.bindings]
        self._indirect = [(i, b) for i, b in enumerate(bindings) if isinstance(b, int)]
        direct = [b if isinstance(b, Region) else None for b in bindings]
        self._pointers = array("Q", [b.memory.address + b.offset if b else 0 for b in direct])
        self._sizes = array("Q", [b.nbytes if b else 0 for b in direct])
        self._constants = array("Q", bytes(sum(step.constant_bytes for step in steps)))
        self._varying: list[tuple[int, int]] = []
        """Where in the constants each of a run's blocks goes."""
        self._table = array("Q")
        self._tickets = self._helpers = 0
        self._write_table()
        if is_serial:
            self._helpers = 0

    def _step(self, command: Command) -> _LocalStep:
        if isinstance(command, Zero):
            workgroups = -(-command.nbytes // _ZERO_BYTES), 1, 1
            return _LocalStep(self._pool.zero, workgroups, (command.binding,), b"", 0)
        assert isinstance(command.kernel, LocalKernel)
        constant_bytes = aligned(4 * kernel_words(command.kernel.export.layout), 8)
        address = command.kernel.address
        return _LocalStep(
            address, command.workgroups, command.bindings, command.constants, constant_bytes
        )

    def _write_table(self) -> None:
        pointers, sizes, constants = map(_address, (self._pointers, self._sizes, self._constants))
        offset = 0
        for wave in self._waves:
            barrier = self._tickets
            for step in wave:
                workgroups, first = math.prod(step.workgroups), self._tickets
                per_ticket = -(-workgroups // (self._pool.threads * _TICKETS_PER_THREAD))
                self._tickets += -(-workgroups // per_ticket)
                dispatch = pointers, sizes, constants + offset, *step.workgroups
                schedule = per_ticket, first, self._tickets, barrier
                self._table.frombytes(STEP.pack(*dispatch, step.kernel, *schedule))
                if isinstance(step.constants, int):
                    self._varying.append((offset, step.constants))
                else:
                    self._set_constants(offset, step.constants)
                pointers += 8 * len(step.bindings)
                sizes += 8 * len(step.bindings)
                offset += step.constant_bytes
            self._helpers = max(self._helpers, min(self._tickets - barrier, self._pool.threads) - 1)

    def _set_constants(self, offset: int, block: bytes) -> None:
        memoryview(self._constants).cast("B")[offset : offset + len(block)] = block

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        places, copies = placed(arguments)
        if self._tables:
            self._tables.fill(arguments, places)
        try:
            self.run_at(places, constants)
        finally:  # After Ctrl-C, these arrays too hold what was written so far.
            copy_back(copies)

    def run_at(self, places: Sequence[tuple[int, int]], constants: Sequence[bytes]) -> None:
        """Run with the address and the size of each argument."""
        for slot, index in self._indirect:
            self._pointers[slot], self._sizes[slot] = places[index]
        for offset, index in self._varying:
            self._set_constants(offset, constants[index])
        self._pool.run(_address(self._table), self._tickets, self._helpers)


Copies = list[tuple[HostArray, HostMemory]]


def placed(arguments: Sequence[Argument]) -> tuple[list[tuple[int, int]], Copies]:
    """The address and the size of each argument, and the arrays that had to be copied."""
    places, copies = [], []
    for argument in arguments:
        if isinstance(argument, Region):
            places.append((argument.memory.address + argument.offset, argument.nbytes))
            continue
        address, nbytes = argument.data.ctypes.data, argument.data.nbytes
        if address % BINDING_ALIGNMENT:  # A slice such as x[1:] may be misaligned.
            copy = HostMemory.allocate(nbytes)
            copy.write(0, argument.data)
            copies.append((argument, copy))
            address = copy.address
        places.append((address, nbytes))
    return places, copies


def copy_back(copies: Copies) -> None:
    for argument, copy in copies:
        if argument.download:
            copy.read(0, argument.data)


def _address(table: "array[int]") -> int:
    return table.buffer_info()[0]
