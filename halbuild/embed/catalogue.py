"""A module's exports by name, as C programs see them, whichever bucket each is linked into."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from halbuild.embed.text import distinct, identifier, string
from halbuild.model.checks import CHECKED
from halbuild.model.library import Pairs
from halbuild.model.option_values import is_whole_number, truth_of
from halbuild.model.tuning import Pick
from halbuild.package.manifest import Executable, Export, Variant


@dataclass(frozen=True)
class Offer:
    variant: Variant
    export: Export
    pick: Pick | None = None
    """The entry that led to it, if it is offered under a tuned name."""


@dataclass(frozen=True)
class Catalogue:
    prefix: str
    """The start of the module's C identifiers and file names.

    A fixed word always comes between the prefix and an export's name, so an export's identifiers
    cannot collide with another export's, or with the module's functions.
    """
    offers: dict[str, list[Offer]]
    """Export -> its variants in order of preference. Exports are in `strcmp`'s order."""
    module: str = ""
    options: Pairs = ()

    @classmethod
    def of(
        cls,
        module: str,
        executables: Iterable[Executable],
        targets: Sequence[str],
        options: Pairs = (),
        tuned: Iterable[tuple[str, Sequence[Pick]]] = (),
    ) -> Self:
        variants = [variant for executable in executables for variant in executable.variants]
        variants = [each for each in variants if CHECKED not in each.requires]  # C has no checker.
        offers = defaultdict(list)
        for variant in sorted(variants, key=lambda variant: targets.index(variant.targets[0])):
            for export in variant.exports:
                offers[export.name].append(Offer(variant, export))
        for name, picks in tuned:
            for pick in picks:
                for each in offers.get(pick.export, ()):
                    if each.variant.device == pick.device:
                        offers[name].append(Offer(each.variant, each.export, pick))
        return cls(prefix_of(module), dict(sorted(offers.items())), module, options)

    @cached_property
    def identifiers(self) -> dict[str, str]:
        """Export -> the suffix of its C identifiers."""
        return distinct(self.offers)

    def variants(self, device: str) -> list[Variant]:
        every = (offer.variant for offers in self.offers.values() for offer in offers)
        return [*{id(each): each for each in every if each.device == device}.values()]

    def option_macros(self) -> str:
        """Each option as a value that `#if` can test if it is a switch or a number, and as text."""
        macros = []
        for name, text in self.options:
            literal = text if is_whole_number(text) else string(text)
            value = literal if (truth := truth_of(text)) is None else int(truth)
            macros.append(f"#define {self.prefix}_option_{name} {value}\n")
            macros.append(f"#define {self.prefix}_text_of_{name} {string(text)}\n")
        return "".join(macros)


def prefix_of(module: str) -> str:
    return identifier(module).removesuffix("_")
