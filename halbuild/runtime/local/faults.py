"""A checker's fault, in the words of the kernel's source."""

import math
from collections.abc import Sequence
from enum import IntEnum

from halbuild.errors import KernelError, Location
from halbuild.model.checks import (
    BY_ADDRESS,
    INVOCATION_BITS,
    SITE_BITS,
    AccessMode,
    Checks,
    CheckSite,
)
from halbuild.package.manifest import Export
from halbuild.runtime.linear_images import LinearDescriptor
from halbuild.runtime.local.checker import Checker

Images = Sequence[LinearDescriptor | None]
"""For each binding of a launch, its descriptor if it is an image."""


class _FaultKind(IntEnum):
    BAD_INDEX = 1
    BAD_ADDRESS = 2
    RACE = 3
    UNINITIALISED = 4
    DIVERGENT_BARRIER = 5


_VERBS = {
    AccessMode.READ: "reads",
    AccessMode.LONE_READ: "reads",
    AccessMode.WRITE: "writes",
    AccessMode.LONE_WRITE: "writes",
    AccessMode.ATOMIC_READ: "atomically reads",
    AccessMode.ATOMIC_WRITE: "atomically writes",
}


class _Stamp:
    """Who did something, and where in the source."""

    def __init__(
        self, bits: int, checker: Checker, checks: Checks, export: Export, images: Images
    ) -> None:
        self.site = checks.sites[(bits >> INVOCATION_BITS) % (1 << SITE_BITS)]
        self._image = images[self.site.memory] if 0 <= self.site.memory < len(images) else None
        self.workgroup = checker.workgroup_at(bits)
        index, size = bits % (1 << INVOCATION_BITS), export.workgroup_size
        if checks.in_squares:
            rows, column = divmod(index // 4, size[0] // 2)
            index = (2 * rows + index // 2 % 2) * size[0] + 2 * column + index % 2
        local = tuple(index // math.prod(size[:axis]) % size[axis] for axis in range(3))
        self.who = f"invocation {local} of workgroup {self.workgroup}"

    def access(self, at: int) -> str:
        place = _place(self.site, at)
        if self._image and (texel := self._image.texel_at(at)):
            coordinates = ", ".join(map(str, texel))
            place = f"the texel ({coordinates}) of {self.site.text.removesuffix('[]')}"
        return f"{self.who} {_VERBS[self.site.mode]} {place}"

    @property
    def line(self) -> str:
        site = self.site
        return f"{site.path}:{site.line}{_calls(site)}" if site.line else "a line that is not known"


def kernel_error(checker: Checker, checks: Checks, export: Export, images: Images) -> KernelError:
    fault, hint = checker.state.fault, ""
    own = _Stamp(fault.stamp, checker, checks, export, images)
    site, name = own.site, f"'{export.name}'"

    def byte_for(site: CheckSite) -> int:
        """The fault's byte, counted from the start of the memory through which a site goes."""
        start = 0 if site.memory == BY_ADDRESS else checker.address_of(site.memory)
        return int(checker.address_of(fault.memory) + fault.at - start)

    match _FaultKind(fault.kind):
        case _FaultKind.BAD_INDEX if site.is_complaint:
            message = site.text.format(kernel=name, who=own.who)
        case _FaultKind.BAD_INDEX:
            array = site.text or "an array or a vector"
            message = f"out of bounds in {name}: {own.who} uses index {fault.at} of {array}"
            message += f", whose length is {fault.limit}"
        case _FaultKind.BAD_ADDRESS if site.memory == BY_ADDRESS:
            message = f"out of bounds in {name}: {own.access(fault.at)}"
            message += ", which is in no buffer of the device"
        case _FaultKind.BAD_ADDRESS:
            message = f"out of bounds in {name}: {own.access(fault.at)}, from byte {fault.at} on"
            message += f", and the buffer has {fault.limit} bytes"
        case _FaultKind.UNINITIALISED:
            message = f"uninitialised read in {name}: {own.access(byte_for(site))}"
            message += ", which nothing has written"
        case _FaultKind.DIVERGENT_BARRIER:
            other = _Stamp(fault.other, checker, checks, export, images)
            message = f"divergent barrier in {name}: {own.who} waits here, and {other.who} "
            message += "has neither come nor returned"
        case _FaultKind.RACE:
            other = _Stamp(fault.other, checker, checks, export, images)
            message = f"race in {name}: {own.access(byte_for(site))}, and "
            message += f"{other.access(byte_for(other.site))} at {other.line}"
            hint = (
                "synchronise the invocations between the two, or make both atomic"
                if other.workgroup == own.workgroup
                else "workgroups run in any order: use atomics, or a second dispatch"
            )
    if site.calls:
        message += f"\n  this line was reached{_calls(site)}"
    return KernelError(message, Location(site.path, site.line) if site.line else None, hint=hint)


def _calls(site: CheckSite) -> str:
    return "".join(f" from {call}" for call in site.calls)


def _place(site: CheckSite, at: int) -> str:
    """The name with its indices, which follow from the byte since each is within its bounds."""
    if site.memory == BY_ADDRESS:
        return f"{site.text or 'memory'} at the address {at % 2**64:#x}"
    if site.text.count("[]") != len(site.strides) or not site.text:
        return f"byte {at} of {site.text or 'a variable'}"
    indices, rest = {}, at - site.offset
    for dimension, stride in sorted(enumerate(site.strides), key=lambda pair: -pair[1]):
        indices[dimension], rest = divmod(rest, stride)
    first, *others = site.text.split("[]")
    return first + "".join(f"[{indices[n]}]{text}" for n, text in enumerate(others))
