"""The stages of the `cuda` backend."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from halbuild.backends import lowered
from halbuild.backends.base import Backend, Listing
from halbuild.backends.cuda import ptx
from halbuild.backends.cuda.options import (
    CudaOptions,
    check_limits,
    machine_for,
    needs_of,
    resolved,
)
from halbuild.backends.edited import Edited
from halbuild.backends.shards import shards
from halbuild.backends.symbols import symbol_name
from halbuild.lowering.emit.gpu import shared_bytes
from halbuild.lowering.emit.nvptx import cuda_hardware, nvptx_function
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Candidate, Destination, Part
from halbuild.model.job import Job
from halbuild.model.library import Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import EntryPoint, Interface, Module
from halbuild.model.source import Dialect
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.toolchain import llvm
from halbuild.toolchain.tools import LLVMLITE, SHADERC

_TOOLS: dict[Stage, tuple[Tool, ...]] = {"configure": (SHADERC,), "translate": (LLVMLITE,)}


class Cuda(Backend[CudaOptions]):
    """Nothing of NVIDIA's is needed to build: the driver assembles the PTX as it loads it."""

    device = "cuda"
    Options = CudaOptions
    formats = ("spirv",)
    dumps: ClassVar = {"translate": (Listing("ptx", bytes.decode), Listing("ll"), Listing("ir"))}
    substitutes = ("ll", "ptx")

    def default_targets(self) -> Mapping[str, CudaOptions]:
        return {"cuda": CudaOptions()}

    def resolve(self, options: CudaOptions) -> CudaOptions:
        return resolved(options)

    def has_jit(self, options: CudaOptions) -> bool:
        return options.jit

    def retain(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: CudaOptions,
        debug_level: DebugLevel,
    ) -> Module:
        return lowered.retained(module, configuration, strip=not debug_level)

    def dialect(self, options: CudaOptions) -> Dialect:
        return Dialect(line_info=True)

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        return _TOOLS.get(stage, ())

    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: CudaOptions,
        debug_level: DebugLevel,
    ) -> Module:
        check, hardware = partial(check_limits, target=job.target), cuda_hardware(options.arch)
        code, entry_points = lowered.configured(
            job, module, configuration, debug_level, hardware, check, jit=options.jit
        )
        needs = needs_of(options.arch)
        return Module(code, Interface("spirv", entry_points, options.arch, needs=needs))

    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        interface, machine = module.interface, machine_for(module.interface.architecture)
        hardware = cuda_hardware(interface.architecture)
        kernels = lowered.kernels(job, module, optimize, debug_level, hardware)
        texts, listings = [], []
        for symbol, kernel in kernels.items():
            text = nvptx_function(kernel, symbol, lines=debug_level >= 2, small=optimize == "size")
            ir = llvm.joined([text], machine)
            llvm.optimize(ir, machine, optimize, vectorize=False)
            listings.append(str(ir) if job.dumping else "")
            texts.append(llvm.assembly(ir, machine, optimize))
        code = ptx.with_explicit_truncations(ptx.joined(texts))
        job.dump("ll", lambda: "\n".join(listings))
        entry_points = tuple(
            replace(entry, name=symbol, shared_bytes=shared_bytes(kernels[symbol]))
            for entry, symbol in zip(interface.entry_points, kernels, strict=True)
        )
        return Module(code.encode(), replace(interface, format="ptx", entry_points=entry_points))

    def substitute(self, job: Job, made: Module, edited: Edited, optimize: Optimize) -> Module:
        from halbuild.backends.cuda.substitute import substituted

        return substituted(job, made, edited, optimize)

    def buckets(
        self, candidates: Sequence[Candidate], linking: Linking
    ) -> Mapping[str, Sequence[str]]:
        return shards("linked_cuda", candidates, linking)

    def link(self, job: Workspace, bucket: Bucket) -> Bucket:
        """One part, whose kernels are called `<module>_<export>`."""
        texts, entry_points = [], list[EntryPoint]()
        for part in bucket.parts:
            entries = part.interface.entry_points
            names = [symbol_name(bucket.module, export) for export in part.exports]
            symbols = {entry.name: name for entry, name in zip(entries, names, strict=True)}
            texts.append(ptx.renamed(job.load(part.code).decode(), symbols))
            entry_points += (replace(entry, name=symbols[entry.name]) for entry in entries)
        interface = replace(bucket.parts[0].interface, entry_points=tuple(entry_points))
        exports = tuple(name for name, _ in bucket.exports())
        code = job.store(ptx.joined(texts).encode())
        return replace(bucket, parts=(Part(bucket.name, code, interface, exports),))

    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        (part,), path = bucket.parts, to.binary(bucket.name, "ptx")
        job.emit(path, part.code)
        return dict.fromkeys(part.exports, path)
