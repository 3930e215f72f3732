"""Each export's map from what a dispatch gives to where its variants take it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from halbuild.embed.catalogue import Catalogue
from halbuild.embed.tables import SharedArrays
from halbuild.embed.text import braced, distinct, string
from halbuild.model.layout import Layout, dtype_bytes
from halbuild.model.tuning import Pick
from halbuild.runtime.push import element_offsets

_SPACES = {"local": "HOST", "vulkan": "VULKAN", "cuda": "CUDA"}


@dataclass(frozen=True)
class Kernels:
    """What the name in a dispatch may stand for."""

    catalogue: Catalogue
    tuned: Mapping[str, Sequence[Pick]]

    def picks(self, name: str) -> list[Pick]:
        own = self.tuned.get(name, ())
        return [p for p in own if p.device in _SPACES and p.export in self.catalogue.offers]

    def exports(self, name: str) -> list[str]:
        return [pick.export for pick in self.picks(name)] if name in self.tuned else [name]

    def layouts(self, name: str) -> list[Layout]:
        offers = (o for export in self.exports(name) for o in self.catalogue.offers.get(export, ()))
        return [offer.export.layout for offer in offers]


class SlotMaps:
    """A kernel's ordinal is its place among the exports that functions dispatch."""

    def __init__(self, kernels: Kernels, dispatched: Iterable[str]) -> None:
        names, self._kernels = sorted(set(dispatched)), kernels
        exports = sorted({export for name in names for export in kernels.exports(name)})
        self._offers = {export: kernels.catalogue.offers[export] for export in exports}
        self.ordinals = {name: f"KERNEL_{word}" for name, word in distinct(exports).items()}
        """Export -> the C name of its ordinal."""
        tuned = (name for name in names if name in kernels.tuned)
        self.tuned = {name: f"picks_{index}" for index, name in enumerate(tuned)}
        """Tuned name -> the C name of its picks."""

    def launch(self, name: str, grid: str) -> str:
        if name in self.tuned:
            return f"launch_tuned(c, {string(name)}, {self.tuned[name]}, {grid})"
        return f"launch(c, {self.ordinals[name]}, {grid})"

    def push_words(self, name: str) -> int:
        """The most 64-bit words that any variant takes."""
        return (max(layout.constant_count for layout in self._kernels.layouts(name)) + 1) // 2

    def lines(self, arrays: SharedArrays) -> Iterator[str]:
        """What follows the definitions of `arrays`."""
        rows = []
        for name, offers in self._offers.items():
            maps = [
                braced(string(target), _map(offer.export.layout, arrays))
                for offer in offers
                for target in offer.variant.targets
            ]
            end = braced("NULL", "NULL", "NULL", 0, "NULL", 0)
            rows.append(braced(string(name), arrays.named("halbuild_slot_map", [*maps, end])))
        yield f"enum {{ {', '.join([*self.ordinals.values(), 'ALL_KERNELS'])} }};"
        yield "static const halbuild_kernel_info kernels[] = {"
        yield from (f"  {row}," for row in rows)
        yield "  {NULL, NULL}\n};"
        for name, table in self.tuned.items():
            yield f"static const halbuild_pick {table}[] = {{"
            for pick in self._kernels.picks(name):
                device = f"HALBUILD_{_SPACES[pick.device]}_SPACE", string(pick.device_name)
                kernel = self.ordinals[pick.export], braced(*pick.tile or (0, 0, 0))
                yield f"  {braced(*device, f'{min(pick.up_to, 2**64 - 1)}u', *kernel)},"
            yield "  {HALBUILD_NO_SPACE, NULL, 0, 0, {0, 0, 0}}\n};"


def _map(layout: Layout, arrays: SharedArrays) -> str:
    """A dispatch gives its push constants in the order of their names, on every target."""
    slots = [
        braced(binding.set, binding.ordinal, element, int(binding.type == "uniform"))
        for binding in layout.bindings
        for element in range(binding.count)
    ]
    least = [", ".join(str(each.min_bytes) for each in layout.descriptors)] if slots else []
    pushed = [
        braced(string(constant.name), string(constant.dtype), offset, dtype_bytes(constant.dtype))
        for constant in sorted(layout.push_constants, key=lambda constant: constant.name)
        for offset in element_offsets(constant)
    ]
    return ", ".join(
        [
            arrays.named("halbuild_slot", slots),
            arrays.named("uint64_t", least),
            str(len(slots)),
            arrays.named("halbuild_number_slot", pushed),
            str(4 * layout.constant_count),
        ]
    )
