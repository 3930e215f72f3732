"""The steps for one variant. The products of each are a module's interface, then its code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.frontends import find_frontend
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.model.module import Interface, Module, encode_interface
from halbuild.model.source import Dialect, Source


class Portable(Struct, frozen=True):
    """The shader that a native source stands in for."""

    source: Source
    configuration: Configuration

    def with_layouts(self, job: Workspace, native: Module) -> Module:
        from halbuild.backends.spirv_configuration import configure_spirv, warn_of_frozen_sizes

        shader = find_frontend(self.source.language).read(job, self.source, Dialect(), 1)
        reflection, entry_points = configure_spirv(shader, self.configuration)
        warn_of_frozen_sizes(job, reflection, entry_points, self.configuration)
        return Module(native.code, replace(native.interface, stands_in_for=entry_points))


class Materialize(Struct, frozen=True):
    source: Source
    dialect: Dialect
    debug_level: DebugLevel
    portable: Portable | None = None

    def run(self, job: Workspace) -> Sequence[Digest]:
        frontend = find_frontend(self.source.language)
        module = frontend.read(job, self.source, self.dialect, self.debug_level)
        if self.portable:
            module = self.portable.with_layouts(job, module)
        return stored(job, module)

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        module, frontend = module_of(job, products), find_frontend(self.source.language)
        frontend.dump(job, self.source, self.dialect, self.debug_level, module)
        job.dump("layout.json", lambda: readable(module.interface))


class Configure(Struct, frozen=True):
    backend: str
    configuration: Configuration
    options: Any
    debug_level: DebugLevel

    def run(self, job: Workspace) -> Sequence[Digest]:
        module = find_backend(self.backend).configure(
            job, input_of(job), self.configuration, self.options, self.debug_level
        )
        return stored(job, module)

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        module = module_of(job, products)
        find_backend(self.backend).render(job, "configure", module)
        job.dump("layout.json", lambda: readable(module.interface))


class Translate(Struct, frozen=True):
    backend: str
    optimize: Optimize
    debug_level: DebugLevel

    def run(self, job: Workspace) -> Sequence[Digest]:
        backend = find_backend(self.backend)
        return stored(job, backend.translate(job, input_of(job), self.optimize, self.debug_level))

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        find_backend(self.backend).render(job, "translate", module_of(job, products))

    def allocator(self) -> str:
        return find_backend(self.backend).allocator()

    @property
    def crash_hint(self) -> str:
        return "" if self.optimize == "none" else "`optimize: none` skips the optimiser"


def readable(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def input_of(job: Workspace) -> Module:
    return module_of(job, job.inputs[0])


def module_of(job: Workspace, products: Sequence[Digest]) -> Module:
    interface, code = products
    return Module(job.load(code), job.decoded(interface, Interface))


def stored(job: Workspace, module: Module) -> Sequence[Digest]:
    return job.store(encode_interface(module.interface)), job.store(module.code)
