"""The stages of the `llvm-cpu` backend."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, ClassVar

from halbuild.backends import lowered
from halbuild.backends.base import Backend, Listing
from halbuild.backends.edited import Edited
from halbuild.backends.llvm_cpu import library, native, portable
from halbuild.backends.llvm_cpu.linkers import linker_for
from halbuild.backends.llvm_cpu.options import (
    CpuOptions,
    machine_for,
    machine_of,
    required_features,
    resolved,
)
from halbuild.backends.llvm_cpu.systems import system_of
from halbuild.backends.shards import shards
from halbuild.errors import Diagnostic
from halbuild.host.machine import architecture
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Candidate, Destination, Serialized
from halbuild.model.checks import CHECKED, ROBUST_IMAGES
from halbuild.model.job import Job
from halbuild.model.library import Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import Interface, Module
from halbuild.model.source import Dialect
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.toolchain import llvm
from halbuild.toolchain.tools import CLANG, LLD, LLVMLITE, SHADERC

if TYPE_CHECKING:
    from halbuild.embed.catalogue import Catalogue


class LlvmCpu(Backend[CpuOptions]):
    """A module's `attributes` are the fields of its `llvm.Machine`."""

    device = "local"
    Options = CpuOptions
    formats = ("spirv", "llvm", "object")
    binary_formats = ("shared", "static", "iree")
    combined_format = "static"
    dumps: ClassVar = {
        "translate": (Listing("ll"), Listing("s"), Listing("ir"), Listing("vectorisation.txt"))
    }
    substitutes = ("ll", "s")

    def default_targets(self) -> Mapping[str, CpuOptions]:
        """A library that runs on any CPU of this architecture, and fast on most."""
        if (host := architecture()) == "x86_64":
            return {cpu: CpuOptions(cpu=cpu) for cpu in ("x86-64-v3", "x86-64")}
        return {host: CpuOptions()}

    def host_targets(self) -> Mapping[str, CpuOptions]:
        return {"host": CpuOptions(cpu="host")}

    def resolve(self, options: CpuOptions) -> CpuOptions:
        return resolved(options)

    def needs_runtime(self, options: CpuOptions) -> str:
        return "checked" if options.checked else ""

    def has_jit(self, options: CpuOptions) -> bool:
        return options.jit

    def retain(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: CpuOptions,
        debug_level: DebugLevel,
    ) -> Module:
        return lowered.retained(module, configuration, strip=not (debug_level or options.checked))

    def dialect(self, options: CpuOptions) -> Dialect:
        return Dialect(
            line_info=True, triple=options.triple, cpu=options.cpu, features=options.features
        )

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        if (stage, format) == ("configure", "spirv"):
            return LLVMLITE, SHADERC
        if (stage, format) == ("translate", "s"):
            return LLVMLITE, CLANG
        return (LLVMLITE, LLD) if stage == "serialize" else (LLVMLITE,)

    def link_tools(self, options: CpuOptions) -> tuple[Tool, ...]:
        return (CLANG,) if options.checked else ()

    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: CpuOptions,
        debug_level: DebugLevel,
    ) -> Module:
        machine, code, format = machine_for(options), module.code, module.interface.format
        requires = (*required_features(machine), *system_of(machine.triple).requires)
        if options.checked and format == "spirv":
            requires = tuple(sorted([*requires, CHECKED, *[ROBUST_IMAGES] * options.robust_images]))
        elif options.checked:
            message = "only shaders can be checked, so this kernel runs unchecked"
            job.warn(Diagnostic(message, about="source", severity="warning"))
        interface = Interface(format, (), machine.triple, requires, asdict(machine))
        size = configuration.subgroup_size or options.subgroup_size
        if format == "spirv":
            code, entry_points = portable.configure(
                job, module, configuration, debug_level, interface, size, options.jit
            )
        else:
            entry_points = native.declared_entry_points(module, configuration)
        entry_points = tuple(replace(entry, subgroup_size=size) for entry in entry_points)
        if format == "object":
            native.check_object(code, machine, job.target)
        elif format == "llvm":
            code = native.configure_ir(job, module, configuration, machine)
        return Module(code, replace(interface, entry_points=entry_points))

    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        interface = module.interface
        if interface.format == "object":
            return module
        machine, is_portable = machine_of(interface), interface.format == "spirv"
        if is_portable:
            ir, entry_points = portable.lower(job, module, optimize, debug_level, machine)
        else:
            ir, entry_points = native.hidden(module, optimize)
        # Lowered code is vectorised already.
        llvm.optimize(ir, machine, optimize, vectorize=not is_portable)
        job.dump("ll", lambda: str(ir))
        job.dump("s", lambda: llvm.assembly(ir, machine, optimize))
        code = llvm.object_code(ir, machine, optimize)
        return Module(code, replace(interface, format="object", entry_points=entry_points))

    def substitute(self, job: Job, made: Module, edited: Edited, optimize: Optimize) -> Module:
        from halbuild.backends.llvm_cpu.substitute import substituted

        return substituted(job, made, edited, optimize)

    def unserializable(self, interface: Interface, formats: Sequence[str]) -> str:
        if "iree" not in formats:
            return ""
        from halbuild.backends.llvm_cpu.iree import excess

        problem = next(filter(None, map(excess, interface.entry_points)), "")
        return problem and f"the kernel has {problem}"

    def buckets(
        self, candidates: Sequence[Candidate], linking: Linking
    ) -> Mapping[str, Sequence[str]]:
        return shards("linked_cpu", candidates, linking)

    def link(self, job: Workspace, bucket: Bucket) -> Bucket:
        return library.with_exports(job, bucket)

    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        linker, level = linker_for(library.triple_of(bucket)), to.debug_level
        shared = to.binary(bucket.name, linker.shared_extension)
        job.emit(shared, job.store(library.shared_library(job, bucket, shared, level)))
        if "static" in to.formats:
            from halbuild.backends.llvm_cpu.static import isolated

            path = to.binary(bucket.name, linker.isolated_extension)
            job.emit(path, job.store(isolated(job, bucket, path, level)))
        if "iree" in to.formats:
            from halbuild.backends.llvm_cpu.iree import embedded_elf

            job.emit(to.binary(bucket.name, "iree.so"), job.store(embedded_elf(job, bucket, level)))
        return {name: shared for name, _ in bucket.exports()}

    def combine(
        self, job: Workspace, module: "Catalogue", buckets: Sequence[Serialized], folder: str
    ) -> None:
        from halbuild.backends.llvm_cpu.static import combine

        combine(job, module, buckets, folder)

    def combined_files(self, prefix: str, targets: Sequence[CpuOptions]) -> Sequence[str]:
        from halbuild.backends.llvm_cpu.static import file_names

        return file_names(prefix, targets)
