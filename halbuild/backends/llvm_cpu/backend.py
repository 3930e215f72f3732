"""The stages of the `llvm-cpu` backend."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from halbuild.backends.base import Backend
from halbuild.backends.llvm_cpu import library, native
from halbuild.backends.llvm_cpu.options import CpuOptions, machine_for, required_features, resolved
from halbuild.backends.shards import shards
from halbuild.model.action import Workspace, digest_of
from halbuild.model.bucket import Bucket, Candidate, Destination
from halbuild.model.job import Job
from halbuild.model.library import Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import Interface, Module
from halbuild.model.source import Dialect
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.toolchain import llvm
from halbuild.toolchain.tools import LLD, LLVMLITE


class LlvmCpu(Backend[CpuOptions]):
    """A module's `attributes` are the fields of its `llvm.Machine`."""

    device = "local"
    Options = CpuOptions
    formats = ("llvm", "object")

    def default_targets(self) -> Mapping[str, CpuOptions]:
        """A library that runs on any CPU of this architecture, and fast on most."""
        if (host := os.uname().machine) == "x86_64":
            return {cpu: CpuOptions(cpu=cpu) for cpu in ("x86-64-v3", "x86-64")}
        return {host: CpuOptions()}

    def host_targets(self) -> Mapping[str, CpuOptions]:
        return {"host": CpuOptions(cpu="host")}

    def resolve(self, options: CpuOptions) -> CpuOptions:
        return resolved(options)

    def dialect(self, options: CpuOptions) -> Dialect:
        return Dialect(triple=options.triple, cpu=options.cpu, features=options.features)

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        return (LLVMLITE, LLD) if stage == "serialize" else (LLVMLITE,)

    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: CpuOptions,
        debug_level: DebugLevel,
    ) -> Module:
        machine, code, format = machine_for(options), module.code, module.interface.format
        entry_points = native.declared_entry_points(module, configuration)
        if format == "object":
            native.check_object(code, machine, job.target)
        else:
            code = native.configure_ir(job, module, configuration, machine)
        requires = required_features(machine)
        return Module(
            code, Interface(format, entry_points, machine.triple, requires, asdict(machine))
        )

    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        interface = module.interface
        if interface.format == "object":
            return module
        machine, ir = llvm.Machine(**interface.attributes), llvm.parse(module.code)
        # Any two objects can be linked together: each shows only its kernels, under its own hash.
        unique = digest_of(module.code + repr((interface, optimize)).encode())[:16]
        symbols = {entry.name: f"{entry.name}.{unique}" for entry in interface.entry_points}
        for value in llvm.public_definitions(ir):
            if value.name in symbols:
                value.name, value.linkage, value.visibility = (
                    symbols[value.name],
                    "external",
                    "hidden",
                )
            else:
                value.visibility, value.linkage = "default", "internal"
        llvm.optimize(ir, machine, optimize)
        job.dump("ll", lambda: str(ir))
        job.dump("s", lambda: llvm.assembly(ir, machine, optimize))
        renamed = tuple(replace(e, name=symbols[e.name]) for e in interface.entry_points)
        code = llvm.object_code(ir, machine, optimize)
        return Module(code, replace(interface, format="object", entry_points=renamed))

    def buckets(
        self, candidates: Sequence[Candidate], linking: Linking
    ) -> Mapping[str, Sequence[str]]:
        return shards("linked_cpu", candidates, linking)

    def link(self, job: Workspace, bucket: Bucket) -> Bucket:
        machine = llvm.Machine(**bucket.parts[0].interface.attributes)
        return library.with_exports(job, bucket, machine)

    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        path = to.binary(bucket.name, "so")
        job.emit(path, job.store(library.shared_library(job, bucket, to.debug_level)))
        return {name: path for name, _ in bucket.exports()}
