"""The variants that `unsupported: skip` leaves out.

A build with nothing to do reports them too, so this module imports next to nothing.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

_VARIANTS_NAMED = 3


class Skipped(NamedTuple):
    """A variant that its target cannot do."""

    module: str
    executable: str
    target: str
    reason: str
    """It names neither the variant nor a size of the kernel's, so that many variants share it."""
    file: str | None = None
    """The source's absolute path, if one line is at fault."""
    line: int | None = None


def by_reason(skipped: Iterable[Skipped]) -> dict[str, list[Skipped]]:
    """The commonest reason comes first."""
    groups: dict[str, list[Skipped]] = {}
    for each in skipped:
        groups.setdefault(each.reason, []).append(each)
    return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])))


def summary(skipped: Iterable[Skipped]) -> Iterator[str]:
    groups = by_reason(skipped)
    if total := sum(map(len, groups.values())):
        yield f"skipped {total:,} unsupported variant{'s' * (total > 1)}:"
    for reason, group in groups.items():
        names = ["/".join(each[:3]) for each in group[:_VARIANTS_NAMED]]
        more = ", ..." * (len(group) > _VARIANTS_NAMED)
        yield f"  {len(group):,}: {reason}"
        yield f"     {', '.join(names)}{more}"


def as_json(skipped: Iterable[Skipped]) -> list[dict[str, object]]:
    def variant(each: Skipped) -> dict[str, object]:
        from halbuild.errors import display_path

        file = each.file and display_path(each.file)
        names = dict(zip(Skipped._fields[:3], each, strict=False))
        return {**names, "file": file, "line": each.line}

    return [
        {"reason": reason, "count": len(group), "variants": list(map(variant, group))}
        for reason, group in by_reason(skipped).items()
    ]
