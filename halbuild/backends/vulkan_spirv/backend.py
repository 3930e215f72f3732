"""The stages of the `vulkan-spirv` backend."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from halbuild.backends.base import Backend, Listing
from halbuild.backends.edited import Edited
from halbuild.backends.vulkan_spirv.needs import layout_needs, with_needs
from halbuild.backends.vulkan_spirv.options import VulkanOptions, resolved, version_in
from halbuild.backends.vulkan_spirv.passes import check_same_interface, passes_for
from halbuild.errors import CompileError, UnsupportedError
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Candidate, Destination
from halbuild.model.job import Job
from halbuild.model.library import Condition, Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import Interface, Module
from halbuild.model.needs import Needs
from halbuild.model.source import Dialect
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.spirv.binary import version_of
from halbuild.spirv.grammar import with_implied
from halbuild.toolchain import spirv_tools
from halbuild.toolchain.tools import SHADERC, jemalloc
from halbuild.vulkan.requirements import SIZE_CONTROL, subgroups_may_vary

_ASSEMBLY = Listing("spvasm", spirv_tools.disassemble)


class VulkanSpirv(Backend[VulkanOptions]):
    """A bucket's modules stay separate files.

    spirv-link's output can validate and be wrong: the WorkgroupSize built-in is module-wide, so
    one kernel would run with another's size.
    """

    device = "vulkan"
    Options = VulkanOptions
    formats = ("spirv",)
    dumps: ClassVar = {"configure": (_ASSEMBLY,), "translate": (_ASSEMBLY,)}
    substitutes = ("spvasm",)
    separate_binaries = True

    def default_targets(self) -> Mapping[str, VulkanOptions]:
        return {"vulkan": VulkanOptions()}

    def resolve(self, options: VulkanOptions) -> VulkanOptions:
        return resolved(options)

    def dialect(self, options: VulkanOptions) -> Dialect:
        assert options.spirv
        return Dialect(version_in(options.env), version_in(options.spirv))

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        return (SHADERC,) if stage in ("configure", "translate") else ()

    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: VulkanOptions,
        debug_level: DebugLevel,
    ) -> Module:
        code, interface = module.code, module.interface
        if configuration != Configuration():  # most kernels need not even be parsed
            from halbuild.backends.spirv_configuration import configure_spirv

            reflection, entry_points = configure_spirv(module, configuration)
            if (configured := reflection.binary.encode()) != code:
                interface = replace(
                    interface, attributes=interface.attributes | {"specialized": "1"}
                )
            code, interface = configured, replace(interface, entry_points=entry_points)
        if options.features is not None:
            _check_features(interface.requires, options.features, job.target)
        if configuration.passes:
            listed = {"passes": "\n".join(configuration.passes)}
            interface = replace(interface, attributes=interface.attributes | listed)
        return Module(code, replace(interface, architecture=options.env))

    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        """At debug level 1, these are glslc's passes in glslc's order."""
        code, attributes = module.code, module.interface.attributes
        dialect = Dialect(version_in(module.interface.architecture), version_of(code))
        if passes := passes_for(module, optimize, debug_level):
            preserve = "preserve-bindings" in attributes
            code = spirv_tools.optimize(code, dialect, passes, preserve_bindings=preserve)
        if (layouts := layout_needs(code, dialect)) is None:
            violation = spirv_tools.violation(code, dialect)
            if own := spirv_tools.violation(module.code, dialect):
                raise CompileError(f"the kernel breaks a rule of Vulkan: {own}", about="source")
            message = f"the optimiser made invalid SPIR-V: {violation}"
            raise CompileError(message, hint="`optimize: none` skips it", about="optimize")
        if "passes" in attributes:
            check_same_interface(module, code)
        return Module(code, with_needs(module.interface, code, dialect.vulkan, layouts))

    def allocator(self) -> str:
        return jemalloc()

    def substitute(self, job: Job, made: Module, edited: Edited, optimize: Optimize) -> Module:
        from halbuild.backends.vulkan_spirv.substitute import substituted

        return substituted(made, edited)

    def needs(self, interface: Interface, condition: Condition) -> Needs:
        needs = interface.needs
        if not subgroups_may_vary(interface.architecture, condition):
            return needs
        features = tuple(sorted([*needs.device_features, SIZE_CONTROL]))
        return replace(needs, device_features=features)

    def buckets(
        self, candidates: Sequence[Candidate], linking: Linking
    ) -> Mapping[str, Sequence[str]]:
        """One variant of an executable is loaded, so its kernels must all need the same."""
        groups = defaultdict(list)
        for candidate in candidates:
            key = sorted(
                (tuple(sorted(f.targets)), f.requires, repr((f.needs, f.condition)))
                for f in candidate.flavours
            )
            groups[tuple(key)].append(candidate.name)
        shared = [groups[key] for key in sorted(groups) if len(groups[key]) > 1]
        if len(shared) == 1:
            return {"linked_spirv": shared[0]}
        return {f"linked_spirv_{index}": names for index, names in enumerate(shared)}

    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        for part in bucket.parts:
            job.emit(to.binary(part.name, "spv"), part.code)
        return {name: to.binary(p.name, "spv") for p in bucket.parts for name in p.exports}


def _check_features(requires: Sequence[str], features: Sequence[str], target: str) -> None:
    allowed = with_implied(["Shader", *features])
    if lacking := ", ".join(name for name in requires if name not in allowed):
        raise UnsupportedError(
            f"the kernel needs {lacking}, which the target '{target}' lacks",
            hint=f"add {lacking} to that target's `features`, or leave the target out for this "
            f'executable with `targets: ["!{target}"]`',
        )
