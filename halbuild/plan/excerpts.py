"""As much of a package as one test needs, read from the store.

A test runs the very binary that is shipped, with its neighbours in it. But its manifest lists only
its own kernels, so the test can reach no code that is not in its key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import Struct

from halbuild.model.action import Digest, Workspace
from halbuild.model.tuning import Pick
from halbuild.package import manifest
from halbuild.package.archive import Package
from halbuild.plan.bucket_steps import files_of
from halbuild.plan.package_step import Outline, Pooled, executable_of

if TYPE_CHECKING:
    from halbuild.runtime import Device, Module


class Excerpt(Struct, frozen=True):
    """Its numbers are indices of the task's inputs."""

    module: str
    target: str
    outlines: tuple[Outline, ...]
    """One for each export, under the export's name, and with a single variant."""
    exports: tuple[str, ...]
    """The names that the test may dispatch."""
    tuned: dict[str, tuple[Pick, ...]]
    """Those of them that are tuned names, with what they may stand for."""
    function: int | None = None
    pools: int | None = None

    def load(self, job: Workspace, device: "Device") -> "Module | list[str]":
        """The module, or else what the device lacks, in lines that name no export."""
        from halbuild.runtime.choice import Chooser
        from halbuild.testing.modules import SharingModule

        package = self._package(job)
        chooser = Chooser(package.manifest, device, self.target)
        unusable = sorted({*self.exports} - {*chooser.usable()})
        if lacks := unusable and chooser.rejections(unusable):
            return lacks
        package.preload()
        return SharingModule(package, device, chooser)

    def _package(self, job: Workspace) -> "_StoredPackage":
        executables = tuple(executable_of(job, outline, {}) for outline in self.outlines)
        listed = manifest.Manifest(
            manifest.FORMAT_VERSION,
            self.module,
            executables,
            targets=(self.target,),
            tuned=self.tuned,
        )
        files = [
            files_of(job, job.inputs[n])
            for each in self.outlines
            for n in (*each.inputs, *each.retained[0])
        ]
        if self.function is not None:
            function = job.decoded(job.inputs[self.function][0], manifest.Function)
            listed = replace(listed, functions=(_renumbered(function),))
        if self.pools is not None:
            description, *blobs = job.inputs[self.pools]
            pooled = job.decoded(description, Pooled)
            listed = replace(listed, constant_pools=pooled.pools, constants=pooled.constants)
            files.append({pool.binary: b for pool, b in zip(pooled.pools, blobs, strict=True)})
        return _StoredPackage(job, listed, files)


def _renumbered(function: manifest.Function) -> manifest.Function:
    """In an excerpt, each export is the first of an executable of its own."""
    waves = (
        replace(wave, dispatches=tuple(replace(d, ordinals={d.export: 0}) for d in wave.dispatches))
        for wave in function.waves
    )
    return replace(function, waves=tuple(waves))


_recent: dict[Digest, bytes] = {}
_RECENT_FILES = 4


class _StoredPackage(Package):
    def __init__(
        self, job: Workspace, listed: manifest.Manifest, files: Sequence[Mapping[str, Digest]]
    ) -> None:
        self.path, self.manifest = listed.module, listed
        self._job, self._files = job, files
        self._members: dict[str, bytes] = {}

    def preload(self) -> None:
        """A blob that the cache has lost must be missed before the user's code runs, or the test
        would fail for it. Thousands of tests may share one library, which is read only once."""
        for member in self.manifest.binaries():
            digest = next(files[member] for files in self._files if member in files)
            if digest not in _recent:
                if len(_recent) >= _RECENT_FILES:
                    _recent.clear()
                _recent[digest] = self._job.load(digest)
            self._members[member] = _recent[digest]

    def read(self, member: str) -> bytes:
        return self._members[member]

    def map(self, member: str) -> memoryview:
        return memoryview(self.read(member))

    def close(self) -> None:
        pass
