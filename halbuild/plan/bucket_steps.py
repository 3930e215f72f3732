"""The steps that join executables. Their products are some JSON, then the blobs that it names."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.model.action import Digest, Workspace
from halbuild.model.bucket import Bucket, Destination, Part
from halbuild.model.module import Interface, encode_interface
from halbuild.plan.dumps import INTERMEDIATES
from halbuild.plan.steps import readable


class Member(Struct, frozen=True):
    executable: str
    exports: tuple[str, ...]
    objects: tuple[str, ...]


class StoredPart(Struct, frozen=True):
    """A `Part` that names its interface. Thousands of parts share a few hundred interfaces."""

    member: Member
    interface: Digest
    code: Digest


class Link(Struct, frozen=True):
    """Its inputs are the translations of its members."""

    backend: str
    module: str
    bucket: str
    members: tuple[Member, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        parts = self.linked(job)
        exports = _bucket(job, self.module, self.bucket, parts).exports() if job.dumping else ()
        job.dump("exports.json", lambda: readable({name: entry.name for name, entry in exports}))
        named = dict.fromkeys(digest for part in parts for digest in (part.interface, part.code))
        return job.store(msgspec.json.encode(parts)), *named

    def linked(self, job: Workspace) -> list[StoredPart]:
        pairs = zip(self.members, job.inputs, strict=True)
        given = [StoredPart(member, *products) for member, products in pairs]
        bucket = _bucket(job, self.module, self.bucket, given)
        if (linked := find_backend(self.backend).link(job, bucket)) is bucket:
            return given
        return [
            StoredPart(
                Member(part.name, part.exports, part.objects),
                job.store(encode_interface(part.interface)),
                part.code,
            )
            for part in linked.parts
        ]


class Placement(Struct, frozen=True):
    """Where an export ended up."""

    interface: Digest
    index: int
    """The export's index among that interface's entry points."""
    binary: str


class Serialize(Struct, frozen=True):
    """Its input is a link, or the translation of an executable that stays `alone`.

    The first product says where the exports are, and the second has the files' digests. They are
    separate because most edits change only the second, and the manifest needs only the first.
    """

    backend: str
    module: str
    bucket: str
    destination: Destination
    alone: Link | None = None

    def run(self, job: Workspace) -> Sequence[Digest]:
        if self.alone:
            parts = self.alone.linked(job)
        else:
            parts = msgspec.json.decode(job.load(job.inputs[0][0]), type=list[StoredPart])
        bucket = _bucket(job, self.module, self.bucket, parts)
        to = self._for_dumps if job.dumping else self.destination
        paths = find_backend(self.backend).serialize(job, bucket, to)
        job.dump("binaries.json", lambda: readable(paths))
        placed = {
            export: Placement(part.interface, index, paths[export])
            for part in parts
            for index, export in enumerate(part.member.exports)
        }
        interfaces = dict.fromkeys(part.interface for part in parts)
        stored = (job.store(msgspec.json.encode(each)) for each in (placed, job.emitted))
        return *stored, *interfaces, *job.emitted.values()

    def may_emit(self, path: str) -> bool:
        return self._for_dumps.covers(path)

    @property
    def _for_dumps(self) -> Destination:
        return replace(self.destination, intermediates=INTERMEDIATES)


class Bundle(Struct, frozen=True):
    """A serialization that writes no file. With a kernel missing it must not replace the last good
    library, but the other kernels' tests can run it."""

    serialize: Serialize

    def run(self, job: Workspace) -> Sequence[Digest]:
        products = self.serialize.run(job)
        job.emitted = {}
        return products


class CopyBinaries(Struct, frozen=True):
    """Copies a serialization's files, for `--dump-binaries-to`."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        job.emitted = dict(files_of(job, job.inputs[0]))
        return ()


def placed_by(job: Workspace, serialized: Sequence[Digest]) -> dict[str, Placement]:
    return job.decoded(serialized[0], dict[str, Placement])


def files_of(job: Workspace, serialized: Sequence[Digest]) -> dict[str, Digest]:
    return job.decoded(serialized[1], dict[str, Digest])


def _bucket(job: Workspace, module: str, name: str, stored: Sequence[StoredPart]) -> Bucket:
    def part(each: StoredPart) -> Part:
        member, interface = each.member, job.decoded(each.interface, Interface)
        return Part(member.executable, each.code, interface, member.exports, member.objects)

    return Bucket(module, name, tuple(map(part, stored)))
