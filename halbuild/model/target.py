"""Named backend configurations."""

from dataclasses import dataclass, field
from typing import Any

from halbuild.errors import Location

SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Condition:
    """What a device must be, beyond what the code requires, for a target to be chosen."""

    device_name: tuple[str, ...] = ()
    """Shell patterns, of which one must match whatever the case."""
    subgroup_size: tuple[int, ...] = ()


@dataclass(frozen=True)
class Target:
    name: str
    backend: str
    device: str
    options: Any
    """An instance of the backend's `Options`."""
    condition: Condition = Condition()
    where: Location | None = field(default=None, compare=False)
    formats: tuple[str, ...] = ()
    """Of its backend's `binary_formats`. They are no option, since the code is the same in each."""
