"""The `llvm-bitcode` backend. One variant serves every CPU of an architecture."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from halbuild.plugin import (
    LLVMLITE,
    Backend,
    Bucket,
    CompileError,
    Configuration,
    DebugLevel,
    Destination,
    Dialect,
    Interface,
    Job,
    Module,
    Optimize,
    SpecError,
    Stage,
    Tool,
    Workspace,
    exported,
    llvm,
    suggest,
)

_BASELINES = {"x86_64": "x86-64", "aarch64": "generic"}


@dataclass(frozen=True)
class BitcodeOptions:
    architecture: str = ""
    """x86_64 or aarch64. By default, this machine's."""


class LlvmBitcode(Backend[BitcodeOptions]):
    device = "jit"
    Options = BitcodeOptions
    formats = ("llvm",)
    separate_binaries = True

    def default_targets(self) -> Mapping[str, BitcodeOptions]:
        return {"bitcode": BitcodeOptions()}

    def resolve(self, options: BitcodeOptions) -> BitcodeOptions:
        """The options go into tasks' keys, so "this machine's" must be spelt out here."""
        architecture = options.architecture or os.uname().machine
        if architecture not in _BASELINES:
            hint = suggest(architecture, _BASELINES)
            message = f"llvm-bitcode has no architecture '{architecture}'"
            raise SpecError(message, hint=hint, about="architecture")
        return BitcodeOptions(architecture)

    def dialect(self, options: BitcodeOptions) -> Dialect:
        machine = _baseline(options.architecture)
        return Dialect(triple=machine.triple, cpu=machine.cpu)

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        return (LLVMLITE,)

    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: BitcodeOptions,
        debug_level: DebugLevel,
    ) -> Module:
        if configuration.specialize:
            raise CompileError("llvm-bitcode does not specialise", about="specialize")
        entry_points = []
        for entry, declared in exported(module.interface.entry_points, configuration):
            if not declared.layout:
                raise CompileError(f"the kernel '{entry.name}' needs a `layout`", about="source")
            size = declared.workgroup_size or entry.workgroup_size
            entry_points.append(replace(entry, layout=declared.layout, workgroup_size=size))
        # `translate` is not shown the options, so what it needs of them goes into the interface.
        return Module(module.code, Interface("llvm", tuple(entry_points), options.architecture))

    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        """Vectorising is left to the device, which knows how wide its vectors are."""
        ir, machine = llvm.parse(module.code), _baseline(module.interface.architecture)
        llvm.retarget(ir, machine)
        llvm.optimize(ir, machine, optimize, vectorize=False)
        for value in [*ir.functions, *ir.global_variables]:
            if value.is_declaration and not value.name.startswith("llvm."):
                raise CompileError(f"'{value.name}' is used but not defined", about="source")
        job.dump("ll", lambda: str(ir))
        return Module(ir.as_bitcode(), module.interface)

    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        paths: dict[str, str] = {}
        for part in bucket.parts:
            job.emit(path := to.binary(part.name, "bc"), part.code)
            paths |= dict.fromkeys(part.exports, path)
        return paths


def _baseline(architecture: str) -> llvm.Machine:
    return llvm.Machine(f"{architecture}-unknown-linux-gnu", _BASELINES[architecture])
