"""The steps that join executables. Their products are some JSON, then the blobs that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import msgspec

from halbuild.backends.base import find_backend
from halbuild.model.action import Digest, Workspace
from halbuild.model.bucket import Bucket, Destination, Part
from halbuild.model.module import EntryPoint
from halbuild.package import manifest
from halbuild.package.archive import write_package
from halbuild.plan.steps import decode_interface, readable


@dataclass(frozen=True)
class Member:
    executable: str
    exports: tuple[str, ...]
    objects: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    """Its inputs are the translations of its members."""

    backend: str
    module: str
    bucket: str
    members: tuple[Member, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        bucket = self.linked(job)
        symbols = {export: entry.name for export, entry in bucket.exports()}
        job.dump("exports.json", lambda: readable(symbols))
        return job.store(msgspec.json.encode(bucket)), *(part.code for part in bucket.parts)

    def linked(self, job: Workspace) -> Bucket:
        interface_at = cache(lambda digest: decode_interface(job.load(digest)))
        parts = tuple(
            Part(member.executable, code, interface_at(interface), member.exports, member.objects)
            for member, (interface, code) in zip(self.members, job.inputs, strict=True)
        )
        return find_backend(self.backend).link(job, Bucket(self.module, self.bucket, parts))


@dataclass(frozen=True)
class _Placed:
    entry: EntryPoint
    binary: str
    digest: Digest


@dataclass(frozen=True)
class Serialize:
    """Its input is a link, or the translation of an executable that stays `alone`."""

    backend: str
    destination: Destination
    alone: Link | None = None

    def run(self, job: Workspace) -> Sequence[Digest]:
        if self.alone:
            bucket = self.alone.linked(job)
        else:
            bucket = msgspec.json.decode(job.load(job.inputs[0][0]), type=Bucket)
        paths = find_backend(self.backend).serialize(job, bucket, self.destination)
        job.dump("binaries.json", lambda: readable(paths))
        placed = {
            export: _Placed(entry, paths[export], job.emitted[paths[export]])
            for export, entry in bucket.exports()
        }
        return job.store(msgspec.json.encode(placed)), *job.emitted.values()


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
        decode = msgspec.json.Decoder(dict[str, _Placed]).decode
        serialized = [decode(job.load(products[0])) for products in job.inputs]
        digests = {p.binary: p.digest for placed in serialized for p in placed.values()}
        executables = tuple(_executable(outline, serialized) for outline in self.outlines)
        contents = manifest.Manifest(
            manifest.FORMAT_VERSION, self.module, executables, targets=self.targets
        )
        job.dump("manifest.json", lambda: readable(contents))
        with job.emitting(self.path) as file:
            write_package(file, contents, lambda binary: job.load(digests[binary]))
        return ()


def _executable(outline: Outline, serialized: list[dict[str, _Placed]]) -> manifest.Executable:
    variants = []
    for variant, names, index in zip(
        outline.variants, outline.exports, outline.inputs, strict=True
    ):
        exports = (_export(n, i, serialized[index][n]) for i, n in enumerate(sorted(names)))
        variants.append(replace(variant, exports=tuple(exports)))
    return manifest.Executable(outline.name, tuple(variants))


def _export(name: str, ordinal: int, placed: _Placed) -> manifest.Export:
    entry = placed.entry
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
