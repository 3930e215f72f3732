"""The last step: the manifest, and the zip."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from halbuild.model.action import Digest, Workspace
from halbuild.model.module import Interface
from halbuild.package import manifest
from halbuild.package.manifest import MANIFEST, ConstantPool, PooledConstant, Usage
from halbuild.package.zip_writer import ZipWriter
from halbuild.plan.bucket_steps import Placed
from halbuild.plan.steps import readable
from halbuild.program.sites import flagged

_KEPT_BYTES = 128 << 20
_PAGE_BYTES = 4096

_kept: dict[Digest, tuple[bytes, int]] = {}
"""The binaries of this worker's last package, with their CRCs. Under `watch`, most come again."""


@dataclass(frozen=True)
class Outline:
    """One of the manifest's executables, before it is known where its exports are."""

    name: str
    variants: tuple[manifest.Variant, ...]
    exports: tuple[tuple[str, ...], ...]
    """For each variant."""
    inputs: tuple[int, ...]
    """For each variant, the input that serialized it."""


@dataclass(frozen=True)
class Pooled:
    pools: tuple[ConstantPool, ...] = ()
    constants: tuple[PooledConstant, ...] = ()
    checksums: tuple[int, ...] = ()
    """Each pool's CRC, which a zip wants before the contents."""


@dataclass(frozen=True)
class Package:
    """Its inputs are the serializations. If the library has functions, the layout analysis, the
    pools and each function follow."""

    module: str
    path: str
    targets: tuple[str, ...]
    outlines: tuple[Outline, ...]
    serializations: int

    def run(self, job: Workspace) -> Sequence[Digest]:
        code, program = job.inputs[: self.serializations], job.inputs[self.serializations :]
        serialized = [job.decoded(products[0], dict[str, Placed]) for products in code]
        usage = job.decoded(program[0][0], dict[str, Usage]) if program else {}
        pooled = job.decoded(program[1][0], Pooled) if program else Pooled()
        contents = manifest.Manifest(
            manifest.FORMAT_VERSION,
            self.module,
            self.executables(job, usage),
            pooled.pools,
            tuple(job.decoded(products[0], manifest.Function) for products in program[2:]),
            self.targets,
            pooled.constants,
            usage,
        )
        job.dump("manifest.json", lambda: readable(contents))
        digests = {p.binary: p.digest for placed in serialized for p in placed.values()}
        with job.emitting(self.path) as file:
            archive = ZipWriter(file)
            archive.add(MANIFEST, msgspec.json.encode(contents))
            _add_binaries(
                job, archive, {p: digests[p] for p in contents.binaries() if p in digests}
            )
            for index, pool in enumerate(pooled.pools):
                chunks, crc = job.chunks(program[1][1 + index]), pooled.checksums[index]
                archive.add_chunks(pool.binary, chunks, pool.bytes, crc, alignment=_PAGE_BYTES)
            archive.finish()
        return ()

    def executables(
        self, job: Workspace, usage: Mapping[str, Usage]
    ) -> tuple[manifest.Executable, ...]:
        code = job.inputs[: self.serializations]
        serialized = [job.decoded(products[0], dict[str, Placed]) for products in code]
        return tuple(_executable(job, outline, serialized, usage) for outline in self.outlines)


def _add_binaries(job: Workspace, archive: ZipWriter, binaries: Mapping[str, Digest]) -> None:
    earlier, room = _kept.copy(), _KEPT_BYTES
    _kept.clear()
    for path, digest in binaries.items():
        binary = earlier.pop(digest, None) or (data := job.load(digest), zlib.crc32(data))
        archive.add(path, *binary)
        if (room := room - len(binary[0])) >= 0:
            _kept[digest] = binary


def _executable(
    job: Workspace,
    outline: Outline,
    serialized: Sequence[Mapping[str, Placed]],
    usage: Mapping[str, Usage],
) -> manifest.Executable:
    variants = []
    for variant, names, n in zip(outline.variants, outline.exports, outline.inputs, strict=True):
        exports = (
            _export(job, name, i, serialized[n][name], usage.get(name))
            for i, name in enumerate(sorted(names))
        )
        variants.append(replace(variant, exports=tuple(exports)))
    return manifest.Executable(outline.name, tuple(variants))


def _export(
    job: Workspace, name: str, ordinal: int, placed: Placed, usage: Usage | None
) -> manifest.Export:
    entry = job.decoded(placed.interface, Interface).entry_points[placed.index]
    assert entry.layout
    return manifest.Export(
        name,
        ordinal,
        entry.name,
        placed.binary,
        entry.workgroup_size,
        flagged(entry.layout, usage.indirect) if usage else entry.layout,
        entry.shared_bytes,
        entry.spec_constants,
    )
