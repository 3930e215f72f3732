"""The last step: the manifest, and the zip."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from halbuild.model.action import Digest, Workspace
from halbuild.model.module import Interface
from halbuild.package import manifest
from halbuild.package.manifest import MANIFEST
from halbuild.package.zip_writer import ZipWriter
from halbuild.plan.bucket_steps import Placed
from halbuild.plan.steps import readable

_KEPT_BYTES = 128 << 20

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
class Package:
    module: str
    path: str
    targets: tuple[str, ...]
    outlines: tuple[Outline, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        serialized = [job.decoded(products[0], dict[str, Placed]) for products in job.inputs]
        executables = tuple(_executable(job, outline, serialized) for outline in self.outlines)
        contents = manifest.Manifest(
            manifest.FORMAT_VERSION, self.module, executables, targets=self.targets
        )
        job.dump("manifest.json", lambda: readable(contents))
        digests = {p.binary: p.digest for placed in serialized for p in placed.values()}
        with job.emitting(self.path) as file:
            archive = ZipWriter(file)
            archive.add(MANIFEST, msgspec.json.encode(contents))
            _add_binaries(job, archive, {path: digests[path] for path in contents.binaries()})
            archive.finish()
        return ()


def _add_binaries(job: Workspace, archive: ZipWriter, binaries: Mapping[str, Digest]) -> None:
    earlier, room = _kept.copy(), _KEPT_BYTES
    _kept.clear()
    for path, digest in binaries.items():
        binary = earlier.pop(digest, None) or (data := job.load(digest), zlib.crc32(data))
        archive.add(path, *binary)
        if (room := room - len(binary[0])) >= 0:
            _kept[digest] = binary


def _executable(
    job: Workspace, outline: Outline, serialized: Sequence[Mapping[str, Placed]]
) -> manifest.Executable:
    variants = []
    for variant, names, n in zip(outline.variants, outline.exports, outline.inputs, strict=True):
        exports = (
            _export(job, name, i, serialized[n][name]) for i, name in enumerate(sorted(names))
        )
        variants.append(replace(variant, exports=tuple(exports)))
    return manifest.Executable(outline.name, tuple(variants))


def _export(job: Workspace, name: str, ordinal: int, placed: Placed) -> manifest.Export:
    entry = job.decoded(placed.interface, Interface).entry_points[placed.index]
    assert entry.layout
    return manifest.Export(
        name,
        ordinal,
        entry.name,
        placed.binary,
        entry.workgroup_size,
        entry.layout,
        entry.shared_bytes,
        entry.spec_constants,
    )
