"""The files of `embed: c`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from halbuild.embed.catalogue import Catalogue
from halbuild.embed.push import PushStructs
from halbuild.embed.tables import Blob, Tables, initializers
from halbuild.embed.text import filled
from halbuild.embed.vulkan import describing_tables
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Cell, Embedding

_TEMPLATES = Path(__file__).with_name("templates")


def file_names(prefix: str, embedding: Embedding) -> tuple[str, str, str]:
    """The header, the source and the data file. The suffix keeps `math` from hiding math.h."""
    stem = f"{prefix}_embed"
    return f"{stem}.h", f"{stem}.c", blob_file(stem, embedding)


def blob_file(stem: str, embedding: Embedding) -> str:
    return f"{stem}.c.bin" if embedding == "c" else f"{stem}.inc"


def write_blob(
    job: Workspace, stem: str, symbol: str, chunks: Iterable[bytes], embedding: Embedding
) -> str:
    """Write the data file of the source `<stem>.c`, and return the C that defines `CODE` for it."""
    path = blob_file(stem, embedding)
    with job.emitting(path) as file:
        file.writelines(chunks if embedding == "c" else initializers(chunks))
    template = _TEMPLATES / ("incbin.c" if embedding == "c" else "array.c")
    return filled(template, symbol, file=path.rpartition("/")[2], digest=job.emitted[path])


def write(
    job: Workspace,
    folder: str,
    catalogue: Catalogue,
    cells: Mapping[str, Cell],
    binaries: Mapping[str, Digest],
    embedding: Embedding,
) -> None:
    prefix, blob = catalogue.prefix, Blob(binaries, job.load)
    header, source, _ = (f"{folder}/{name}" for name in file_names(prefix, embedding))
    body = filled(
        _TEMPLATES / "embed.c",
        prefix,
        blob=write_blob(job, source.removesuffix(".c"), prefix, blob.chunks(), embedding),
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
    if not (variants := catalogue.variants("vulkan")):
        return ""
    tables = describing_tables(variants)
    return filled(_TEMPLATES / "vulkan.h", catalogue.prefix, **tables)
