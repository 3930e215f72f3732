"""Finding a subgroup size that suits both a kernel and a device. embed.c does the same in C."""

import math
from dataclasses import dataclass

from halbuild.model.needs import SUBGROUP_SIZES
from halbuild.package.manifest import Export


@dataclass(frozen=True)
class SizedExport(Export):
    """An export, with what its variant's condition says of subgroups, for `Device.kernel`."""

    subgroup_sizes: tuple[int, ...] = ()


def allowed_sizes(export: Export) -> tuple[int, ...]:
    """Empty if any will do."""
    return export.subgroup_sizes if isinstance(export, SizedExport) else ()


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

    def size_for(self, export: Export, default: int, may_vary: bool) -> int | None:
        """The size to require: 0 if the pipeline is right without, and None if no size will do.

        From SPIR-V 1.6 the size `may_vary`: unless one is required, the driver picks any.
        """
        allowed = allowed_sizes(export)

        def suits(size: int) -> bool:
            return (not allowed or size in allowed) and not export.subgroup_multiple % (size or 1)

        if not allowed and not export.subgroup_multiple:
            return 0
        invocations = math.prod(export.workgroup_size)
        for size in self.sizes(default):
            if suits(size) and invocations <= size * self.per_workgroup:
                return size
        return 0 if all(map(suits, self.sizes(default) if may_vary else [default])) else None

    def unmet(self, export: Export, default: int, may_vary: bool) -> str:
        """What to say when no size will do."""
        allowed = allowed_sizes(export)
        wanted = [f"of {' or '.join(map(str, allowed))}"] if allowed else []
        if export.subgroup_multiple:
            wanted.append(f"that fill the workgroup's {export.subgroup_multiple} along x")
        sizes = self.sizes(default) if may_vary or self.per_workgroup else [default]
        has = f"not {' or '.join(map(str, sorted(sizes)))}"
        if len(sizes) > 1 and self.per_workgroup:
            has = f"this has {self.least} to {self.most}, and {self.per_workgroup} in a workgroup"
        elif len(sizes) > 1:
            has = f"this driver picks any from {self.least} to {self.most}"
        return f"subgroups {' '.join(wanted)} ({has})"
