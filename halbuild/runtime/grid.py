"""How many workgroups a dispatch has."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from halbuild.errors import UsageError
from halbuild.package.manifest import Export
from halbuild.runtime.commands import Grid
from halbuild.runtime.device import Device
from halbuild.runtime.subgroups import SizedExport

Extent = int | Sequence[int]


def workgroup_count(
    device: Device, export: Export, workgroups: Extent | None, workload: Extent | None
) -> Grid:
    """The grid for a dispatch that was given either `workgroups` or `workload`."""
    if workgroups is not None and workload is None:
        return checked_grid(device, export, _grid("workgroups", workgroups))
    if workload is not None and workgroups is None:
        return checked_grid(device, export, covering(export, _grid("workload", workload)))
    raise UsageError(f"a dispatch of '{export.name}' takes either `workgroups` or `workload`")


def size_of(workgroups: Extent | None, workload: Extent | None) -> int:
    """A dispatch's size, by which a tuned name chooses among its winners."""
    if workgroups is not None:
        return math.prod(_grid("workgroups", workgroups))
    return math.prod(_grid("workload", 0 if workload is None else workload))


def covering(export: Export, invocations: Sequence[int]) -> Grid:
    """The smallest grid of this variant's workgroups that covers these invocations."""
    tile = export.tile if isinstance(export, SizedExport) else ()
    return _tiles(tile or export.workgroup_size, invocations)


def tiled(tile: Sequence[int], workload: Extent) -> Grid:
    """The workgroups for a workload, if each covers a tile of it."""
    return _tiles(tile, _grid("workload", workload))


def _tiles(tile: Sequence[int], counts: Sequence[int]) -> Grid:
    (x, y, z), (width, height, depth) = counts, tile
    return -(-x // width), -(-y // height), -(-z // depth)


def checked_grid(device: Device, export: Export, workgroups: Sequence[int]) -> Grid:
    x, y, z = workgroups
    most = device.limits.workgroup_count
    if x > most[0] or y > most[1] or z > most[2] or x * y * z >= 2**63:
        raise UsageError(
            f"'{export.name}' cannot have {(x, y, z)} workgroups: {device} runs at most {most}",
            hint="spread them over more axes, or over several dispatches",
        )
    return x, y, z


def _grid(key: str, extent: Any) -> Grid:
    if type(extent) is int and extent >= 0:
        return extent, 1, 1
    try:
        counts = [*map(operator.index, extent if hasattr(extent, "__len__") else [extent])]
    except TypeError:
        counts = []
    if not 1 <= len(counts) <= 3 or min(counts) < 0:
        raise UsageError(f"`{key}` must be one to three whole numbers, not {extent!r}")
    x, y, z, *_ = *counts, 1, 1
    return x, y, z
