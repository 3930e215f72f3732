"""What a checked kernel tells the runtime about itself. It is JSON, inside the kernel's library."""

from dataclasses import dataclass
from enum import IntEnum

CHECKED = "checked"
"""A checked variant `requires` this, so a runtime that cannot check never chooses it.

A change to what checker.c and the runtime agree on needs another word here.
"""

KERNEL_SUFFIX = ".checked"
"""It ends a checked kernel's symbol. Such a kernel takes the checker's state as a last binding."""
CHECKS_SUFFIX = ".checks"
"""After a checked kernel's symbol, it names the function that returns the JSON."""

BY_ADDRESS = -1

INVOCATION_BITS, SITE_BITS = 12, 16
"""The lower fields of a stamp in checker.c."""
MOST_SUBGROUPS = 512
"""The checker's state has room for this many in a workgroup."""


class AccessMode(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC_READ = 2
    ATOMIC_WRITE = 3
    LONE_READ = 4
    """A read that the build has proved to be in no race, or whose value nothing uses."""
    LONE_WRITE = 5


@dataclass(frozen=True)
class CheckSite:
    """An access, an index, a barrier or a message. Its number is its place in `Checks.sites`."""

    text: str = ""
    """A message's format, or else the place's name, with `[]` for each computed index."""
    mode: AccessMode = AccessMode.READ
    memory: int = BY_ADDRESS
    """An index into `Checks.memories`."""
    offset: int = 0
    strides: tuple[int, ...] = ()
    """With `offset`, these give the indices of a byte."""
    widths: tuple[int, ...] = ()
    """The bits of each value of a message. A float has 0, and comes as a double."""
    path: str = ""
    line: int = 0
    calls: tuple[str, ...] = ()
    """The `file:line` of each call that led here, from the innermost."""
    is_complaint: bool = False
    """Whether the text is the whole of an error, but for `{kernel}` and `{who}`."""


@dataclass(frozen=True)
class MemoryUse:
    modes: frozenset[AccessMode] = frozenset()
    smallest: int = 8
    """The bytes of the narrowest scalar that is accessed."""
    shared_bytes: int = 0

    def __or__(self, other: "MemoryUse") -> "MemoryUse":
        smallest = min(self.smallest, other.smallest)
        return MemoryUse(self.modes | other.modes, smallest, self.shared_bytes)


@dataclass(frozen=True)
class Checks:
    sites: tuple[CheckSite, ...]
    memories: tuple[MemoryUse, ...]
    """One for each descriptor, and then one for each shared variable."""
    by_address: MemoryUse
    prints: bool
    in_squares: bool = False
    """As `ScalarKernel.in_squares`."""
