"""The state that llvm_cpu/support/checker.c works on, for one dispatch of a checked kernel."""

import ctypes
import math
from collections.abc import Iterator, Sequence
from ctypes import c_int64, c_uint64, c_void_p
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import DeviceError
from halbuild.model.checks import AccessMode, Checks, MemoryUse
from halbuild.runtime.commands import Bytes, Grid

_STATE_BYTES = 1 << 15
_PRINTED_WORDS = 1 << 22
_WORKGROUP_WORDS = 5

_CONFLICTS = {
    AccessMode.READ: {AccessMode.WRITE, AccessMode.ATOMIC_WRITE},
    AccessMode.WRITE: {AccessMode.WRITE},
    AccessMode.ATOMIC_READ: {AccessMode.WRITE},
    AccessMode.ATOMIC_WRITE: {AccessMode.READ, AccessMode.WRITE},
}
"""A mode needs a shadow if the kernel also has one of these."""


class AddressRange(NamedTuple):
    address: int
    nbytes: int

    @property
    def end(self) -> int:
        return self.address + self.nbytes

    def overlaps(self, other: "AddressRange") -> bool:
        return max(self.address, other.address) < min(self.end, other.end)


class Unwritten:
    """Which bytes of a call's transients and outputs were written. All other memory was."""

    def __init__(self) -> None:
        self._flags: dict[AddressRange, Bytes] = {}

    def add(self, span: AddressRange) -> None:
        self.remove(span)  # A transient may take an earlier one's place in the arena.
        self._flags[span] = _zeros(span.nbytes, np.uint8)

    def remove(self, span: AddressRange) -> None:
        self._flags = {old: flags for old, flags in self._flags.items() if not old.overlaps(span)}

    def flags_of(self, span: AddressRange) -> int:
        """The address of a flag for each byte, or 0."""
        for known, flags in self._flags.items():
            if known.address <= span.address and span.end <= known.end:
                return flags.ctypes.data + span.address - known.address
        return 0


class Fault(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("kind", "memory", "stamp", "other")),
        *((name, c_int64) for name in ("at", "limit")),
    )


class _WatchedMemory(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("address", "bytes", "cell_shift", "is_shared")),
        *((name, c_uint64) for name in ("unwatched_bytes", "is_defined", "defined")),
        ("shadows", c_uint64 * 2 * len(_CONFLICTS)),
    )


class _CheckerState(ctypes.Structure):
    _fields_ = (
        ("memories", c_void_p),
        ("memory_count", c_uint64),
        ("workgroups", c_void_p),
        ("workgroup_count", c_uint64),
        ("printed", c_void_p),
        *((name, c_uint64) for name in ("print_capacity", "print_words", "prints_lost")),
        ("fault", Fault),
        ("rest", ctypes.c_char * _STATE_BYTES),
    )


class Checker:
    def __init__(
        self,
        checks: Checks,
        grid: Grid,
        bindings: Sequence[AddressRange],
        others: Sequence[AddressRange],
        unwritten: Unwritten,
    ) -> None:
        """`others` are the memories that the kernel may reach by their addresses alone."""
        self._arrays: list[NDArray[Any]] = []
        uses = [*checks.memories, *[MemoryUse()] * len(others)]
        spans = dict(enumerate(bindings)) | dict(enumerate(others, len(checks.memories)))
        self._memories = memories = (_WatchedMemory * len(uses))()
        for number, use in enumerate(uses):
            if number in spans:
                memories[number].defined = unwritten.flags_of(spans[number])
            else:
                memories[number].is_shared = True
                memories[number].defined = self._new(use.shared_bytes, np.uint8).ctypes.data
                self._shadow({number: AddressRange(0, use.shared_bytes)}, use)
        for group in _overlapping(spans):
            use = checks.by_address
            for number in group:
                use |= uses[number]
            self._shadow(group, use)
        self._workgroups = self._new(math.prod(grid) * _WORKGROUP_WORDS, np.uint64)
        self._printed = self._new(_PRINTED_WORDS if checks.prints else 0, np.uint64)
        self.state = _CheckerState(ctypes.addressof(memories), len(memories))
        self.state.workgroups = self._workgroups.ctypes.data
        self.state.printed, self.state.print_capacity = (
            self._printed.ctypes.data,
            self._printed.size,
        )

    def _new(self, count: int, dtype: type[np.generic]) -> NDArray[Any]:
        self._arrays.append(array := _zeros(count, dtype))
        return array

    def _shadow(self, group: dict[int, AddressRange], use: MemoryUse) -> None:
        """Bindings that overlap share their shadows, so that a race through two is found."""
        start = min(span.address for span in group.values())
        if len(group) > 1:
            apart = math.gcd(use.smallest, *(span.address - start for span in group.values()))
            use = replace(use, smallest=apart)
        cells = (max(span.end for span in group.values()) - start) // use.smallest + 1
        shadows = {
            (mode, n): self._new(cells, np.uint64)
            for mode, conflicts in _CONFLICTS.items()
            if mode in use.modes and conflicts & use.modes
            for n in range(2)
        }
        for number, span in group.items():
            memory = self._memories[number]
            memory.address, memory.bytes = span
            memory.cell_shift = use.smallest.bit_length() - 1
            memory.is_defined = not memory.defined
            memory.unwatched_bytes = 0 if shadows or memory.defined else span.nbytes
            for (mode, n), stamps in shadows.items():
                first = (span.address - start) // use.smallest
                memory.shadows[mode][n] = stamps[first:].ctypes.data

    def printed(self) -> list[int]:
        return [int(word) for word in self._printed[: self.state.print_words].tolist()]

    def workgroup_at(self, stamp: int) -> tuple[int, ...]:
        """The id of the workgroup that made a stamp."""
        rows = self._workgroups.reshape(-1, _WORKGROUP_WORDS)[: self.state.workgroup_count]
        return tuple(rows[np.searchsorted(rows[:, 0], np.uint64(stamp), "right") - 1, 2:].tolist())

    def address_of(self, memory: int) -> int:
        return int(self._memories[memory].address)


def _zeros(count: int, dtype: type[np.generic]) -> NDArray[Any]:
    try:
        return np.zeros(count, dtype)
    except (MemoryError, ValueError):
        raise DeviceError(
            "out of memory for the checker", hint="check a smaller dispatch"
        ) from None


def _overlapping(spans: dict[int, AddressRange]) -> Iterator[dict[int, AddressRange]]:
    group: dict[int, AddressRange] = {}
    for number, span in sorted(spans.items(), key=lambda item: item[1]):
        if group and span.address >= max(each.end for each in group.values()):
            yield group
            group = {}
        group[number] = span
    if group:
        yield group
