"""The last step: the manifest, and the zip."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from halbuild.model.action import Digest, Workspace, digest_of
from halbuild.model.bucket import Flavour
from halbuild.model.layout import Layout
from halbuild.model.library import Pairs, Target
from halbuild.model.module import Interface
from halbuild.model.tuning import Pick
from halbuild.package import blocks, manifest
from halbuild.package.manifest import MANIFEST, ConstantPool, Jit, PooledConstant, Usage
from halbuild.package.zip_writer import Contents, ZipWriter, by_digest
from halbuild.plan.bucket_steps import Placement, files_of, placed_by
from halbuild.plan.steps import readable

_PAGE_BYTES = 4096
_encode = msgspec.json.encode


class ExportLabels(Struct, frozen=True, array_like=True):
    axes: Pairs
    metadata: Pairs


class Outline(Struct, frozen=True):
    """One of the manifest's executables, before it is known where its exports are."""

    name: str
    variants: tuple[manifest.Variant, ...]
    exports: tuple[tuple[str, ...], ...]
    """For each variant, the names of its exports."""
    inputs: tuple[int, ...]
    """For each variant, the input that serialized it."""
    retained: tuple[tuple[int, ...], ...]
    """For each variant, the inputs that retained its exports' SPIR-V, if its target has `jit`."""
    labels: tuple[tuple[ExportLabels, ...], ...]
    """For each variant, what the spec says of each of its exports."""


def manifest_variant(target: Target, flavour: Flavour) -> manifest.Variant:
    """An outline's variant, which has no exports yet."""
    return manifest.Variant(
        target.backend,
        target.device,
        flavour.targets,
        flavour.architecture,
        flavour.requires,
        flavour.condition,
        exports=(),
        **vars(flavour.needs),
    )


class Pooled(Struct, frozen=True):
    pools: tuple[ConstantPool, ...] = ()
    constants: tuple[PooledConstant, ...] = ()
    checksums: tuple[int, ...] = ()
    """Each pool's CRC, which a zip wants before the contents."""


class WritePackage(Struct, frozen=True):
    """Its inputs are the serializations, among which `Retain` counts. If the library has
    functions, the layout analysis, the pools and each function follow."""

    module: str
    path: str
    targets: tuple[str, ...]
    outlines: tuple[Outline, ...]
    serializations: int
    skipped: tuple[manifest.SkippedExport, ...] = ()
    settings: Pairs = ()
    """The options."""
    compress: bool = False
    tuned: tuple[tuple[str, tuple[Pick, ...]], ...] = ()

    def run(self, job: Workspace) -> Sequence[Digest]:
        """Members that the last package has too, usually nearly all, are copied from there."""
        text = cache(lambda: self._manifest(job))
        key = "manifest", self, [products[0] for products in job.inputs]
        digest = job.memoize(key, lambda: digest_of(text()).encode()).decode()
        with job.revising(self.path) as (last, file):
            archive, earlier = ZipWriter(file), by_digest(last) if last else {}
            members = [_Member(MANIFEST, digest, text)]
            members += (
                _Member(path, each, partial(job.load, each))
                for path, each in sorted(self._binaries(job).items())
            )
            for path, digest, load in _compressed(members) if self.compress else members:
                archive.add(path, earlier.get(digest) or Contents.of(load()), digest=digest)
            for path, contents in self._pools(job):
                archive.add(path, contents, alignment=_PAGE_BYTES)
            archive.finish()
        return ()

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        job.dump("manifest.json", lambda: readable(msgspec.Raw(self._manifest(job))))

    def executables(self, job: Workspace) -> tuple[manifest.Executable, ...]:
        return tuple(executable_of(job, outline, {}) for outline in self.outlines)

    def _manifest(self, job: Workspace) -> bytes:
        """The manifest depends only on each input's first product. Each executable is memoized."""
        program = [products[0] for products in job.inputs[self.serializations :]]
        usage = job.decoded(program[0], dict[str, Usage]) if program else {}
        pooled = job.decoded(program[1], Pooled) if program else Pooled()

        def encoded(outline: Outline) -> Any:
            placed = [job.inputs[n][0] for n in chain(outline.inputs, *outline.retained)]
            described = outline.name, outline.variants, outline.exports, outline.labels
            key = "executable", described, placed, program[:1]
            return msgspec.Raw(
                job.memoize(key, lambda: _encode(executable_of(job, outline, usage)))
            )

        functions = tuple(job.decoded(function, manifest.Function) for function in program[2:])
        whole = manifest.Manifest(
            manifest.oldest_version(functions, compressed=self.compress),
            self.module,
            tuple(map(encoded, self.outlines)),
            pooled.pools,
            functions,
            self.targets,
            pooled.constants,
            usage,
            self.skipped,
            options=dict(self.settings),
            tuned=dict(self.tuned),
        )
        return _encode(whole)

    def _binaries(self, job: Workspace) -> dict[str, Digest]:
        """The binaries that the manifest names: not a merged variant's, nor another format's."""
        binaries: dict[str, Digest] = {}
        for outline in self.outlines:
            for names, n in zip(outline.exports, outline.inputs, strict=True):
                placed, files = placed_by(job, job.inputs[n]), files_of(job, job.inputs[n])
                binaries |= {(path := placed[name].binary): files[path] for name in names}
            for n in chain(*outline.retained):
                binaries |= files_of(job, job.inputs[n])
        return binaries

    def _pools(self, job: Workspace) -> Iterator[tuple[str, Contents]]:
        if program := job.inputs[self.serializations :]:
            description, *blobs = program[1]
            pooled = job.decoded(description, Pooled)
            for pool, blob, crc in zip(pooled.pools, blobs, pooled.checksums, strict=True):
                yield pool.binary, Contents(job.chunks(blob), pool.bytes, crc)


class _Member(NamedTuple):
    path: str
    digest: Digest
    """Members with equal digests have equal contents."""
    load: Callable[[], bytes]

    @staticmethod
    def of(path: str, value: object) -> "_Member":
        return _Member(path, digest_of(data := _encode(value)), lambda: data)


def _compressed(members: Sequence[_Member]) -> Iterator[_Member]:
    """The members of a compressed package, which has equal files once."""
    alike: dict[Digest, list[_Member]] = {}
    for member in members:
        alike.setdefault(member.digest, []).append(member)
    by_first = {each[0].path: each for each in alike.values()}
    groups = {f"blocks/{n}.xz": group for n, group in enumerate(blocks.grouped(by_first))}
    index: blocks.Index = {
        block: [[member.path for member in by_first[path]] for path in group]
        for block, group in groups.items()
    }
    version = manifest.oldest_version((), compressed=True)
    yield _Member.of(MANIFEST, manifest.Header(version, compressed=True))
    yield _block(blocks.INDEX, [_Member.of("", index)])
    yield from (_block(name, [by_first[p][0] for p in group]) for name, group in groups.items())


def _block(path: str, files: Sequence[_Member]) -> _Member:
    digest = digest_of(_encode(["block", *(each.digest for each in files)]))
    return _Member(path, digest, lambda: blocks.pack([each.load() for each in files]))


def executable_of(
    job: Workspace, outline: Outline, usage: Mapping[str, Usage]
) -> manifest.Executable:
    variants = []
    rows = zip(outline.variants, outline.exports, outline.inputs, outline.retained, strict=True)
    for (variant, names, n, retained), labels in zip(rows, outline.labels, strict=True):
        placed, kept = placed_by(job, job.inputs[n]), dict[str, Jit]()
        for each in retained:
            kept |= job.decoded(job.inputs[each][0], dict[str, Jit])
        exports = (
            _export(job, name, i, placed[name], usage.get(name), kept.get(name), own)
            for i, (name, own) in enumerate(sorted(dict(zip(names, labels, strict=True)).items()))
        )
        variants.append(replace(variant, exports=tuple(exports)))
    return manifest.Executable(outline.name, tuple(variants))


def _export(
    job: Workspace,
    name: str,
    ordinal: int,
    placed: Placement,
    usage: Usage | None,
    jit: Jit | None,
    labels: ExportLabels,
) -> manifest.Export:
    entry = job.decoded(placed.interface, Interface).entry_points[placed.index]
    assert entry.layout
    return manifest.Export(
        name,
        ordinal,
        entry.name,
        placed.binary,
        entry.workgroup_size,
        _flagged(entry.layout, usage.sites) if usage else entry.layout,
        entry.shared_bytes,
        entry.spec_constants,
        entry.subgroup_multiple,
        entry.subgroup_size,
        jit=jit,
        axes=dict(labels.axes),
        metadata=dict(labels.metadata),
    )


def _flagged(layout: Layout, sites: Sequence[manifest.Site]) -> Layout:
    """The layout, with the flag `indirect` on each binding that has an indirect descriptor."""
    places = {(site.lengths, position) for site in sites for position in site.indirect}
    slots = {layout.with_lengths(lengths).descriptors[n].slot for lengths, n in places}
    bindings = (
        replace(binding, flags=(*binding.flags, "indirect"))
        if binding.slot in slots and "indirect" not in binding.flags
        else binding
        for binding in layout.bindings
    )
    return replace(layout, bindings=tuple(bindings))
