"""Each export's map from what a dispatch gives to where its variants take it."""

from collections.abc import Iterable, Iterator

from halbuild.embed.catalogue import Catalogue
from halbuild.embed.tables import SharedArrays
from halbuild.embed.text import braced, distinct, string
from halbuild.model.layout import Layout, dtype_bytes
from halbuild.runtime.push import element_offsets


class SlotMaps:
    """A kernel's ordinal is its place among the exports that functions dispatch."""

    def __init__(self, catalogue: Catalogue, exports: Iterable[str]) -> None:
        self._offers = {name: catalogue.offers.get(name, []) for name in sorted(set(exports))}
        self.ordinals = {name: f"KERNEL_{word}" for name, word in distinct(self._offers).items()}
        """Export -> the C name of its ordinal."""

    def push_words(self, export: str) -> int:
        """The most 64-bit words that any of its variants takes."""
        counts = (offer.export.layout.constant_count for offer in self._offers[export])
        return (max(counts, default=0) + 1) // 2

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
            arrays.named("halbuild_push_slot", pushed),
            str(4 * layout.constant_count),
        ]
    )
