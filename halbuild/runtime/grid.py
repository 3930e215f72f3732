"""How many workgroups a dispatch has."""

import operator
from collections.abc import Sequence
from typing import Any

from halbuild.errors import UsageError
from halbuild.package.manifest import Export
from halbuild.runtime.commands import Grid
from halbuild.runtime.device import Device

Extent = int | Sequence[int]


def workgroup_count(
    device: Device, export: Export, workgroups: Extent | None, workload: Extent | None
) -> Grid:
    """`workload` counts invocations, and is rounded up to whole workgroups of this variant."""
    if workgroups is not None and workload is None:
        x, y, z = _grid("workgroups", workgroups)
    elif workload is not None and workgroups is None:
        sized = zip(_grid("workload", workload), export.workgroup_size, strict=True)
        x, y, z = (-(-invocations // size) for invocations, size in sized)
    else:
        raise UsageError(f"a dispatch of '{export.name}' takes either `workgroups` or `workload`")
    most = device.limits.workgroup_count
    if x > most[0] or y > most[1] or z > most[2] or x * y * z >> 63:
        raise UsageError(
            f"'{export.name}' cannot have {(x, y, z)} workgroups: {device} runs at most {most}",
            hint="spread them over more axes, or over several dispatches",
        )
    return x, y, z


def _grid(key: str, extent: Any) -> Grid:
    try:
        counts = [*map(operator.index, extent if hasattr(extent, "__len__") else [extent])]
    except TypeError:
        counts = []
    if not 1 <= len(counts) <= 3 or min(counts) < 0:
        raise UsageError(f"`{key}` must be one to three whole numbers, not {extent!r}")
    x, y, z, *_ = *counts, 1, 1
    return x, y, z
