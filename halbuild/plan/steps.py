"""The steps for one variant. The products of each are a module's interface, then its code."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.errors import CompileError, Diagnostic, UnsupportedError
from halbuild.frontends import find_frontend
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.model.module import WRITTEN_FOR, EntryPoint, Interface, Module, encode_interface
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

    @property
    def crash_hint(self) -> str:
        call = self.source.generator and self.source.generator.call
        return f"{call.name} runs in the compiler's process, and may be the cause" if call else ""


class Skip(Struct, frozen=True):
    """Stands for `Materialize` where the backend does not take the source's language."""

    reason: str

    def run(self, job: Workspace) -> Sequence[Digest]:
        return stored(job, Module(b"", Interface("", skipped=Diagnostic(self.reason))))

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        job.dump("layout.json", lambda: readable(module_of(job, products).interface))


class Configure(Struct, frozen=True):
    backend: str
    configuration: Configuration
    options: Any
    debug_level: DebugLevel
    skips: bool = False

    def run(self, job: Workspace) -> Sequence[Digest]:
        def configured(module: Module) -> Module:
            _check_subgroup_size(module.interface, self.configuration)
            return find_backend(self.backend).configure(
                job, module, self.configuration, self.options, self.debug_level
            )

        takes_all = self.configuration.declared[0].entry_point is None
        return _unless_skipped(job, configured, self.skips, keeps_names=takes_all)

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        module = module_of(job, products)
        if not module.interface.skipped:
            find_backend(self.backend).render(job, "configure", module)
        job.dump("layout.json", lambda: readable(module.interface))


class Translate(Struct, frozen=True):
    backend: str
    optimize: Optimize
    debug_level: DebugLevel
    skips: bool = False

    def run(self, job: Workspace) -> Sequence[Digest]:
        def translated(module: Module) -> Module:
            backend = find_backend(self.backend)
            return backend.translate(job, module, self.optimize, self.debug_level)

        return _unless_skipped(job, translated, self.skips)

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        if not (module := module_of(job, products)).interface.skipped:
            find_backend(self.backend).render(job, "translate", module)

    def allocator(self) -> str:
        return find_backend(self.backend).allocator()

    @property
    def crash_hint(self) -> str:
        return "" if self.optimize == "none" else "`optimize: none` skips the optimiser"


def _check_subgroup_size(interface: Interface, configuration: Configuration) -> None:
    """Variants are planned before any source is read, so the spec must have the size too."""
    for entry in interface.entry_points:
        size = interface.attributes.get(WRITTEN_FOR + entry.name)
        if size and int(size) != configuration.subgroup_size:
            raise CompileError(
                f"'{entry.name}' is written for subgroups of {size}",
                hint=f"set `subgroup_size: {size}` on the executable",
                about="subgroup_size source",
            )


def _unless_skipped(
    job: Workspace, stage: Callable[[Module], Module], skips: bool, *, keeps_names: bool = True
) -> Sequence[Digest]:
    """Being skipped is a result like any other, so it is cached, and goes stale by the same rules.

    The entry points keep their names, so that the package can say which exports it lacks.
    """
    if (module := input_of(job)).interface.skipped:
        return job.inputs[0]
    try:
        return stored(job, stage(module))
    except UnsupportedError as error:
        if not skips:
            raise
        # A result serves every target with equal options, so it must not name this one.
        reason = (error.reason or error.message).replace(f"target '{job.target}'", "target")
        why = Diagnostic(reason, error.diagnostics[0].where)
    entries = tuple(EntryPoint(each.name) for each in module.interface.entry_points if keeps_names)
    return stored(job, Module(b"", Interface("", entries, skipped=why)))


def readable(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def input_of(job: Workspace) -> Module:
    return module_of(job, job.inputs[0])


def module_of(job: Workspace, products: Sequence[Digest]) -> Module:
    interface, code = products
    return Module(job.load(code), job.decoded(interface, Interface))


def stored(job: Workspace, module: Module) -> Sequence[Digest]:
    return job.store(encode_interface(module.interface)), job.store(module.code)
