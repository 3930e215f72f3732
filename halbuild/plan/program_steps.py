"""The steps for functions and constants. The first product of each is JSON."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import msgspec
from msgspec import Struct

from halbuild.errors import CompileError, Diagnostic
from halbuild.model.action import Digest, Workspace
from halbuild.model.program import (
    Constant,
    FunctionSpec,
    ParameterTensor,
    Requirement,
    Signature,
    Tensor,
    byte_sizes,
)
from halbuild.package import listing, manifest
from halbuild.package.manifest import ConstantPool, Transient, Wave
from halbuild.plan.package_step import Pooled
from halbuild.program.arrays import Array, Contents, read_contents
from halbuild.program.check import Checked, analyse
from halbuild.program.pools import find_array, lay_out
from halbuild.program.schedule import lifetimes, pack, schedule
from halbuild.program.uses import Use


class Schedule(Struct, frozen=True):
    checked: Checked

    def run(self, job: Workspace) -> Sequence[Digest]:
        waves = schedule(self.checked)
        return _product(job, waves, listing.waves(waves))


class Pack(Struct, frozen=True):
    """Its input is the schedule."""

    transients: tuple[Tensor, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        waves = job.decoded(job.inputs[0][0], tuple[Wave, ...])
        transients = pack(self.transients, lifetimes(waves))
        return _product(job, transients, listing.arena(transients))


class Resolve(Struct, frozen=True):
    """Makes the manifest's function from its schedule, its packing and the linked ordinals."""

    name: str
    signature: Signature
    ordinals: dict[str, dict[str, int]]
    """Export -> the manifest's executables that have it -> its ordinal there."""
    require: tuple[Requirement, ...]
    parameters: tuple[ParameterTensor, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        (scheduled, *_), (packed, *_) = job.inputs
        transients = job.decoded(packed, tuple[Transient, ...])
        waves = tuple(map(self._resolved, job.decoded(scheduled, tuple[Wave, ...])))
        tensors = [each.tensor for each in transients]
        static = not any(tensor.dimensions for tensor in tensors)
        function = manifest.Function(
            self.name,
            manifest.place(transients, byte_sizes(tensors, {}))[1] if static else None,
            self.signature.doc,
            self.signature.inputs,
            self.signature.outputs,
            transients,
            waves,
            self.signature.inouts,
            self.require,
            self.parameters,
        )
        return _product(job, function, listing.function(function, ordinals=True))

    def _resolved(self, wave: Wave) -> Wave:
        dispatches = (replace(d, ordinals=self.ordinals[d.export]) for d in wave.dispatches)
        return replace(wave, dispatches=tuple(dispatches))


class Analyse(Struct, frozen=True):
    functions: tuple[FunctionSpec, ...]
    warnings: tuple[str, ...]
    """What the planner found, which only a task can report. Each is `about` its index."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        for index, message in enumerate(self.warnings):
            job.warn(Diagnostic(message, about=str(index), severity="warning"))
        usage = analyse(self.functions)
        return _product(job, usage, listing.usage(usage))


class PoolConstants(Struct, frozen=True):
    """The pools follow the first product. An error is `about` the index of its constant, or as in
    `use0`, of its use."""

    prefix: str
    used: tuple[tuple[str, Constant], ...]
    """Each name that a dispatch binds, with its entry in the spec."""
    limit: int
    uses: tuple[Use, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        with ExitStack() as files:
            arrays = self._arrays(job, files)
            self._check_uses(job, arrays)
            pools, constants = lay_out(arrays, self.limit)
            paths = [f"{self.prefix}{index}.bin" for index in range(len(pools))]
            checksums = [0] * len(pools)
            for index, pool in enumerate(pools):
                with job.emitting(paths[index]) as file:
                    for chunk in pool.chunks():
                        checksums[index] = zlib.crc32(chunk, checksums[index])
                        file.write(chunk)
        described = tuple(
            ConstantPool(path, p.nbytes) for path, p in zip(paths, pools, strict=True)
        )
        pooled = Pooled(described, tuple(constants), tuple(checksums))
        return job.store(msgspec.json.encode(pooled)), *(job.emitted[path] for path in paths)

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        pooled = job.decoded(products[0], Pooled)
        _dump(job, listing.pools(pooled.pools, pooled.constants))

    def may_emit(self, path: str) -> bool:
        index = path.removeprefix(self.prefix).removesuffix(".bin")
        return index.isdecimal() and path == f"{self.prefix}{index}.bin"

    def _check_uses(self, job: Workspace, arrays: Mapping[str, Array]) -> None:
        for index, use in enumerate(self.uses):
            array, about = arrays[use.resource], f"use{index}"
            if message := use.size_error(array.nbytes):
                raise CompileError(message, about=about)
            if message := use.type_warning(array.type_name):
                hint = f"`dtype: {use.dtype}` in the constant's entry converts it"
                hint = "" if "f8" in (use.dtype, array.type_name) else hint
                job.warn(Diagnostic(message, None, hint, about, "warning"))

    def _arrays(self, job: Workspace, files: ExitStack) -> dict[str, Array]:
        contents: dict[str, Contents] = {}
        arrays = {}
        for index, (name, constant) in enumerate(self.used):
            path = constant.path
            with CompileError.amending(about=str(index)):
                if path not in contents:
                    contents[path] = read_contents(path, files.enter_context(job.reading(path)))
                arrays[name] = find_array(name, constant, contents[path])
            if arrays[name].type_name == "f64" and not constant.dtype:
                hint = "say which you mean, as in `{file: FILE, dtype: f32}` or `dtype: f64`"
                message = f"the constant '{name}' is of type f64, which few kernels read"
                job.warn(Diagnostic(message, None, hint, str(index), "warning"))
        return arrays


def _product(job: Workspace, value: object, lines: Iterator[str]) -> tuple[Digest]:
    _dump(job, lines)
    return (job.store(msgspec.json.encode(value)),)


def _dump(job: Workspace, lines: Iterator[str]) -> None:
    job.dump("txt", lambda: "".join(f"{line}\n" for line in lines))
