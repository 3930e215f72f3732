"""The files of `render`: what their templates see of a module, and the binaries that they embed."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from halbuild.embed.catalogue import Catalogue, Offer
from halbuild.embed.tables import padded
from halbuild.embed.text import distinct, filled, identifier, string
from halbuild.model.action import Digest, Workspace
from halbuild.templates.rendering import render_text
from halbuild.templates.sandbox import TemplateRefusal
from halbuild.templates.values import values_of

_INCBIN = Path(__file__).with_name("incbin.h")
_FILTERS = {
    "c_string": lambda value: string(str(value)),
    "c_identifier": lambda value: identifier(str(value)),
}


def write(
    job: Workspace,
    path: str,
    template: str,
    include_dirs: tuple[str, ...],
    catalogue: Catalogue,
    binaries: Mapping[str, Digest],
) -> None:
    """`binaries` has the digest of each binary, by its path."""
    name = posixpath.basename(data := f"{path}.bin")
    embedded = _Embedded(job, binaries, f"{catalogue.prefix}_BLOB({_for_assembler(name)})")
    names = {
        "module": catalogue.module,
        "options": values_of(catalogue.options),
        "exports": [_export(name, catalogue, embedded) for name in catalogue.offers],
        "embed": embedded.definition,
    }
    names = values_of(catalogue.options) | names
    text = render_text(job, template, include_dirs, names, _FILTERS).encode(
        errors="surrogateescape"
    )
    if embedded.chunks:
        with job.emitting(data) as file:
            file.writelines(embedded.chunks)
        text = (
            filled(_INCBIN, catalogue.prefix, name=name, digest=job.emitted[data]).encode() + text
        )
    with job.emitting(path) as file:
        file.write(text)


def _for_assembler(text: str) -> str:
    """A C literal whose value can stand between the assembler's quotes."""
    return string(string(text)[1:-1])


def _export(name: str, catalogue: Catalogue, embedded: "_Embedded") -> dict[str, object]:
    variants = [embedded.variant(offer) for offer in catalogue.offers[name]]
    is_tuned = bool(catalogue.offers[name][0].pick)  # A search by axes must not find it twice.
    return {
        "name": name,
        "is_tuned": is_tuned,
        "identifier": catalogue.identifiers[name],
        "axes": {} if is_tuned else variants[0]["axes"],
        "metadata": {} if is_tuned else variants[0]["metadata"],
        "variants": variants,
    }


class _Embedded:
    """The binaries that a template asks for. Equal ones are written once."""

    def __init__(self, job: Workspace, binaries: Mapping[str, Digest], file: str) -> None:
        """`file` is C for the path of the chunks. Each definition has it, since a source may
        include rendered headers that have chunks of their own."""
        self.chunks: list[bytes] = []
        self._job, self._binaries, self._file = job, binaries, file
        words = distinct(map(posixpath.basename, binaries))
        self._symbols = {path: identifier(words[posixpath.basename(path)]) for path in binaries}
        self._offsets: dict[Digest, int] = {}
        self._end = 0
        self._defined: dict[str, Digest] = {}

    def variant(self, offer: Offer) -> dict[str, object]:
        variant, export, pick = offer.variant, offer.export, offer.pick
        fields = vars(variant) | vars(export)
        del fields["exports"], fields["jit"]
        return fields | {
            "target": variant.targets[0],
            "tile": (pick and pick.tile) or export.workgroup_size,
            "tuned_for": pick.device_name if pick else "",
            "up_to": pick.up_to if pick else 0,
            "axes": values_of(export.axes.items()),
            "metadata": values_of(export.metadata.items()),
            "symbol": self._symbols[export.binary],
            "bytes": self._job.size(self._binaries[export.binary]),
        }

    def definition(self, variant: object, symbol: object = None) -> str:
        """C that defines the array `symbol`, with a variant's binary and then a zero."""
        if not (isinstance(variant, dict) and variant.get("binary") in self._binaries):
            raise TemplateRefusal("`embed` takes a variant", "write `embed(export.variants[0])`")
        name = str(variant["symbol"] if symbol is None else symbol)
        if identifier(name) != name:
            raise TemplateRefusal(f"'{name}' cannot name an array in C", "use `| c_identifier`")
        digest = self._binaries[variant["binary"]]
        if name in self._defined:  # The exports of a CPU library share their binary.
            if self._defined[name] != digest:
                raise TemplateRefusal(f"two binaries are embedded as '{name}'")
            return ""
        self._defined[name] = digest
        if digest not in self._offsets:
            self.chunks.append(padded(self._job.load(digest)))
            self._offsets[digest], self._end = self._end, self._end + len(self.chunks[-1])
        extent = f"{self._offsets[digest]}, {self._job.size(digest) + 1}"
        return f"HALBUILD_EMBED({name}, {self._file}, {extent})"
