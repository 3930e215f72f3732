"""The files of `embed: c`."""

from collections.abc import Mapping
from pathlib import Path

from halbuild.embed.catalogue import Catalogue
from halbuild.embed.push import PushStructs
from halbuild.embed.tables import Blob, Tables
from halbuild.embed.text import filled
from halbuild.embed.vulkan import describing_tables
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Cell, Embedding

_TEMPLATES = Path(__file__).with_name("templates")


def file_names(prefix: str, embedding: Embedding) -> tuple[str, str, str]:
    """The header, the source and the data file. The suffix keeps `math` from hiding math.h."""
    stem = f"{prefix}_embed"
    return f"{stem}.h", f"{stem}.c", f"{stem}.c.bin" if embedding == "c" else f"{stem}.inc"


def write(
    job: Workspace,
    folder: str,
    catalogue: Catalogue,
    cells: Mapping[str, Cell],
    binaries: Mapping[str, Digest],
    embedding: Embedding,
) -> None:
    prefix, blob = catalogue.prefix, Blob(binaries, job.load)
    header, source, data = (f"{folder}/{name}" for name in file_names(prefix, embedding))
    with job.emitting(data) as file:
        file.writelines(blob.chunks() if embedding == "c" else blob.initializers())
    template = "incbin.c" if embedding == "c" else "array.c"
    body = filled(
        _TEMPLATES / "embed.c",
        prefix,
        blob=filled(_TEMPLATES / template, prefix, digest=job.emitted[data]),
        tables=Tables(prefix, blob.extents()).text(catalogue, cells),
    )
    for path, text in (header, _header(catalogue)), (source, body):
        with job.emitting(path) as file:
            file.write(text.encode())


def _header(catalogue: Catalogue) -> str:
    """The header does not depend on the code, so editing a kernel recompiles no user's file."""
    prefix = catalogue.prefix
    return filled(
        _TEMPLATES / "embed.h",
        prefix,
        indices="".join(f"  {prefix}_export_{word},\n" for word in catalogue.identifiers.values()),
        options=catalogue.option_macros(),
        push=PushStructs(catalogue).text(),
        vulkan=_vulkan(catalogue),
    )


def _vulkan(catalogue: Catalogue) -> str:
    offers = (offer for offers in catalogue.offers.values() for offer in offers)
    variants = {
        id(each.variant): each.variant for each in offers if each.variant.device == "vulkan"
    }
    if not variants:
        return ""
    tables = describing_tables([*variants.values()])
    return filled(_TEMPLATES / "vulkan.h", catalogue.prefix, **tables)
