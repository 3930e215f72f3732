"""The steps that write a module's functions and constant pools as C."""

from collections.abc import Sequence

from msgspec import Struct

from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Embedding
from halbuild.package.manifest import Function, Usage
from halbuild.plan.c_steps import catalogue_of
from halbuild.plan.names import C_FILES
from halbuild.plan.package_step import Pooled, WritePackage


class HostFunctions(Struct, frozen=True):
    """Its inputs are the package's. A partial build may have left out every function."""

    package: WritePackage
    drivers: tuple[str, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.c_functions.slot_maps import Kernels  # It imports NumPy.
        from halbuild.c_functions.writer import write_functions

        program = [products[0] for products in job.inputs[self.package.serializations :]]
        usage = job.decoded(program[0], dict[str, Usage]) if program else {}
        constants = job.decoded(program[1], Pooled).constants if program else ()
        functions = [job.decoded(function, Function) for function in program[2:]]
        kernels = Kernels(catalogue_of(job, self.package), dict(self.package.tuned))
        write_functions(job, C_FILES, kernels, functions, usage, constants, self.drivers)
        return ()


class EmbedConstants(Struct, frozen=True):
    """Its input is the pools, if there are functions."""

    prefix: str
    embedding: Embedding

    def run(self, job: Workspace) -> Sequence[Digest]:
        from halbuild.c_functions.writer import write_constants

        pools = [
            pair
            for description, *blobs in job.inputs
            for pair in zip(job.decoded(description, Pooled).pools, blobs, strict=True)
        ]
        write_constants(job, C_FILES, self.prefix, pools, self.embedding)
        return ()
