"""A module as constant C data: its binaries as one blob, and tables of its exports and layouts."""

import sys
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from halbuild.embed.catalogue import Catalogue, Offer
from halbuild.embed.text import braced, string
from halbuild.embed.vulkan import need_rows
from halbuild.model.action import Digest
from halbuild.model.layout import ImageType, Layout, SpecConstant
from halbuild.model.library import Cell
from halbuild.package.manifest import Variant
from halbuild.vulkan.requirements import subgroups_may_vary

_ALIGNMENT = 16
_WORDS_IN_A_LINE = 5


@dataclass(frozen=True)
class Extent:
    offset: int
    bytes: int


def padded(binary: bytes) -> bytes:
    """With at least one zero after it, since CUDA takes PTX as a C string."""
    return binary + bytes(_ALIGNMENT - len(binary) % _ALIGNMENT)


class Blob:
    def __init__(self, binaries: Mapping[str, Digest], load: Callable[[Digest], bytes]) -> None:
        self._binaries = binaries
        self._load = load
        self._extents: dict[Digest, Extent] = {}

    def chunks(self) -> Iterator[bytes]:
        """Each distinct binary."""
        offset = 0
        for digest in dict.fromkeys(self._binaries.values()):
            data = self._load(digest)
            self._extents[digest] = Extent(offset, len(data))
            chunk = padded(data)
            yield chunk
            offset += len(chunk)

    def extents(self) -> dict[str, Extent]:
        """The extent of each binary, by path. Call this only after consuming `chunks`."""
        return {path: self._extents[digest] for path, digest in self._binaries.items()}


def initializers(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole 64-bit words as C, which cost a compiler an eighth of what bytes do."""
    assert sys.byteorder == "little"
    rest = b""
    for chunk in chunks:
        rest += chunk
        whole = len(rest) // 8 * 8
        words, rest = [b"%#x," % word for word in array("Q", rest[:whole])], rest[whole:]
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        yield b"".join(b"".join(words[n : n + _WORDS_IN_A_LINE]) + b"\n" for n in starts)


class SharedArrays:
    """Equal arrays are shared: a library has thousands of variants but dozens of layouts."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}

    def named(self, kind: str, rows: Collection[str]) -> str:
        """It is NULL for no rows, since C has no empty arrays."""
        if not rows:
            return "NULL"
        name = f"{kind.split()[0].removeprefix('halbuild_')}_{len(self._names)}"
        body = _lines(rows) if len(rows) > 1 else "".join(rows)
        return self._names.setdefault((kind, body), name)

    def definitions(self) -> Iterator[str]:
        for (kind, body), name in self._names.items():
            yield f"static const {kind} {name}[] = {{{body}}};"


class Tables:
    def __init__(self, prefix: str, extents: Mapping[str, Extent]) -> None:
        """`extents` has the embedded binaries. A variant in any other binary is left out."""
        self._prefix = prefix
        self._extents = extents
        self._arrays = SharedArrays()
        self._needs_by_variant: dict[int, str] = {}

    def text(self, catalogue: Catalogue, cells: Mapping[str, Cell]) -> str:
        rows = [self._export(name, each, cells[name]) for name, each in catalogue.offers.items()]
        end = braced("NULL", "NULL", "NULL", 0, "NULL", 0, 0)
        table = f"const halbuild_export {self._prefix}_exports[] = {{{_lines([*rows, end])}}};"
        return "\n".join([*self._arrays.definitions(), "", table])

    def _export(self, name: str, offers: Collection[Offer], cell: Cell) -> str:
        axes = [braced(string(axis), string(value)) for axis, value in cell.axes]
        variants = [self._variant(each) for each in offers if each.export.binary in self._extents]
        return braced(
            string(name),
            string(cell.pattern),
            self._counted("halbuild_axis", axes),
            self._counted("halbuild_variant", variants),
            int(any(each.pick for each in offers)),
        )

    def _variant(self, offer: Offer) -> str:
        variant, export, pick = offer.variant, offer.export, offer.pick
        extent = self._extents[export.binary]
        return braced(
            string(variant.device),
            self._strings(variant.targets),
            string(variant.architecture),
            self._strings(variant.requires),
            self._strings(variant.condition.device_name),
            self._counted("uint32_t", [*map(str, variant.condition.subgroup_size)]),
            f"CODE({extent.offset})",
            extent.bytes,
            string(export.entry_point),
            braced(*export.workgroup_size),
            export.shared_bytes,
            self._layout(export.layout),
            self._counted("halbuild_spec_constant", [*map(_spec_constant, export.spec_constants)]),
            self._needs(variant),
            export.subgroup_multiple,
            int(subgroups_may_vary(variant.architecture, variant.condition)),
            int("computeFullSubgroups" in variant.device_features),
            variant.driver_version,
            braced(*(pick and pick.tile) or export.workgroup_size),
            string(pick.device_name) if pick and pick.device_name else "NULL",
            f"{pick.up_to if pick else 0}u",
        )

    def _needs(self, variant: Variant) -> str:
        """They are worked out once for the many exports of a variant."""
        if id(variant) not in self._needs_by_variant:
            lists = map(self._strings, (variant.device_features, variant.device_extensions))
            rows = need_rows(variant) if variant.device == "vulkan" else []
            text = ", ".join([*lists, self._counted("halbuild_need", rows)])
            self._needs_by_variant[id(variant)] = text
        return self._needs_by_variant[id(variant)]

    def _layout(self, layout: Layout) -> str:
        bindings = [
            braced(
                string(binding.name),
                binding.set,
                binding.ordinal,
                binding.count,
                f"HALBUILD_{binding.type.upper().replace('-', '_')}",
                int(binding.read_only),
                self._image_type(binding.image),
            )
            for binding in layout.bindings
        ]
        constants = [
            braced(string(each.name), string(each.dtype), each.offset, each.end - each.offset)
            for each in layout.push_constants
        ]
        row = braced(
            self._counted("halbuild_binding", bindings),
            4 * layout.constant_count,
            self._counted("halbuild_constant", constants),
        )
        return self._arrays.named("halbuild_layout", [row])

    def _image_type(self, image: ImageType | None) -> str:
        if image is None:
            return "NULL"
        flags = map(int, (image.arrayed, image.cube, image.multisampled, image.write_only))
        row = braced(image.dimensions, *flags, string(image.format), string(image.sampled_type))
        return self._arrays.named("halbuild_image_type", [row])

    def _strings(self, texts: Iterable[str]) -> str:
        return self._arrays.named("char *const", [", ".join([*map(string, texts), "NULL"])])

    def _counted(self, kind: str, rows: Collection[str]) -> str:
        """A pointer and a count."""
        return f"{self._arrays.named(kind, rows)}, {len(rows)}"


def _spec_constant(constant: SpecConstant) -> str:
    return braced(string(constant.name), string(constant.dtype), constant.id)


def _lines(rows: Iterable[str]) -> str:
    return "".join(f"\n  {row}," for row in rows) + "\n"
