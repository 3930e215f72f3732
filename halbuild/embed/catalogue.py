"""A module's exports by name, as C programs see them. Buckets do not show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from halbuild.embed.text import distinct, identifier
from halbuild.package.manifest import Executable, Export, Variant


@dataclass(frozen=True)
class Offer:
    variant: Variant
    export: Export


@dataclass(frozen=True)
class Catalogue:
    prefix: str
    """How the module's identifiers and file names start.

    A fixed word always comes between it and an export's name, so no export can take another's
    identifier, or one of the module's functions'.
    """
    offers: dict[str, list[Offer]]
    """By export, in `strcmp`'s order. Each list is in order of preference."""

    @classmethod
    def of(cls, module: str, executables: Iterable[Executable], targets: Sequence[str]) -> Self:
        variants = [variant for executable in executables for variant in executable.variants]
        offers = defaultdict(list)
        for variant in sorted(variants, key=lambda variant: targets.index(variant.targets[0])):
            for export in variant.exports:
                offers[export.name].append(Offer(variant, export))
        return cls(prefix_of(module), dict(sorted(offers.items())))

    @cached_property
    def identifiers(self) -> dict[str, str]:
        """How the identifiers of each export end."""
        return distinct(self.offers)


def prefix_of(module: str) -> str:
    return identifier(module).removesuffix("_")
