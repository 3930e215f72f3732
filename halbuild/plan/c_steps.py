"""The steps that write a module's files for C programs, once all of it is serialized."""

from collections.abc import Sequence

from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.embed import writer
from halbuild.embed.catalogue import Catalogue
from halbuild.model.action import Digest, Workspace
from halbuild.model.bucket import Serialized
from halbuild.model.library import Cell, Condition, Embedding
from halbuild.model.module import Interface
from halbuild.plan.bucket_steps import files_of, placed_by
from halbuild.plan.names import C_FILES
from halbuild.plan.package_step import WritePackage


class Embed(Struct, frozen=True):
    """Its inputs are the package's serializations."""

    package: WritePackage
    embedding: Embedding
    cells: dict[str, Cell]
    """Each export's place in its matrix."""
    targets: tuple[str, ...]
    """The targets whose binaries are embedded."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        catalogue = catalogue_of(job, self.package)
        digests = _binaries(job)
        binaries = {
            offer.export.binary: digests[offer.export.binary]
            for offers in catalogue.offers.values()
            for offer in offers
            if any(target in self.targets for target in offer.variant.targets)
        }
        writer.write(job, C_FILES, catalogue, self.cells, binaries, self.embedding)
        return ()


class Combine(Struct, frozen=True):
    """Its inputs are the package's serializations, then those that are to be combined."""

    package: WritePackage
    backend: str
    targets: tuple[tuple[str, Condition], ...]
    """The target and the condition of each serialization that is to be combined."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        buckets = []
        inputs = job.inputs[self.package.serializations :]
        for (target, condition), products in zip(self.targets, inputs, strict=True):
            exports = {
                name: (job.decoded(placed.interface, Interface), placed.index)
                for name, placed in placed_by(job, products).items()
            }
            buckets.append(Serialized(target, condition, exports, files_of(job, products)))
        find_backend(self.backend).combine(job, catalogue_of(job, self.package), buckets, C_FILES)
        return ()


class RenderFile(Struct, frozen=True):
    """Its inputs are the package's serializations."""

    package: WritePackage
    path: str
    """Under the build folder."""
    template: str
    include_dirs: tuple[str, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.templates.c_file import write

        catalogue = catalogue_of(job, self.package)
        write(job, self.path, self.template, self.include_dirs, catalogue, _binaries(job))
        return ()


def _binaries(job: Workspace) -> dict[str, Digest]:
    """The files of the serializations that are the job's inputs."""
    return {path: digest for each in job.inputs for path, digest in files_of(job, each).items()}


def catalogue_of(job: Workspace, package: WritePackage) -> Catalogue:
    executables, options = package.executables(job), package.settings
    return Catalogue.of(package.module, executables, package.targets, options, package.tuned)
