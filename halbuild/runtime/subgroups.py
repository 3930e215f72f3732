"""Finding a subgroup size that suits both a kernel and a device. embed.c does the same in C."""

import math
from dataclasses import dataclass

from halbuild.model.needs import SUBGROUP_SIZES
from halbuild.package.manifest import Export


@dataclass(frozen=True)
class SizedExport(Export):
    """An export, with what its variant's condition says of subgroups, for `Device.kernel`."""

    subgroup_sizes: tuple[int, ...] = ()
    """Empty if any will do."""
    subgroups_may_vary: bool = False
    tile: tuple[int, ...] = ()
    """If it was chosen under a tuned name, that name's `Pick.tile`."""

    @property
    def awaits_whole_subgroups(self) -> bool:
        """Whether the package's own code must not run, although a specialised kernel may."""
        return bool(self.jit and self.subgroup_multiple)

    def suits(self, size: int) -> bool:
        is_allowed = not self.subgroup_sizes or size in self.subgroup_sizes
        is_whole = self.awaits_whole_subgroups or not self.subgroup_multiple % (size or 1)
        return is_allowed and is_whole


@dataclass(frozen=True)
class SubgroupRange:
    """The sizes that a device has besides its default. Most have none."""

    least: int = 0
    most: int = 0
    per_workgroup: int = 0
    """The most subgroups in a workgroup of a required size; 0 if no size can be required."""

    def sizes(self, default: int) -> list[int]:
        """The default, then the others in ascending order."""
        others = (size for size in SUBGROUP_SIZES if self.least <= size <= self.most)
        return list(dict.fromkeys([default, *others]))

    def size_for(self, export: SizedExport, default: int) -> int | None:
        """The size to require: 0 if the pipeline is right without, and None if no size will do."""
        if not export.subgroup_sizes and not export.subgroup_multiple:
            return 0
        invocations = math.prod(export.workgroup_size)
        for size in self.sizes(default):
            if export.suits(size) and invocations <= size * self.per_workgroup:
                return size
        possible = self.sizes(default) if export.subgroups_may_vary else [default]
        return 0 if all(map(export.suits, possible)) else None

    def unmet(self, export: SizedExport, default: int) -> str:
        """What to say when no size will do."""
        allowed = export.subgroup_sizes
        wanted = [f"of {' or '.join(map(str, allowed))}"] if allowed else []
        if export.subgroup_multiple:
            wanted.append(f"that fill the workgroup's {export.subgroup_multiple} along x")
        has, has_others = f"not {default}", len(self.sizes(default)) > 1
        if has_others and self.per_workgroup:
            has = f"this has {self.least} to {self.most}, and {self.per_workgroup} in a workgroup"
        elif has_others and export.subgroups_may_vary:
            has = f"this driver picks any from {self.least} to {self.most}"
        return f"subgroups {' '.join(wanted)} ({has})"
