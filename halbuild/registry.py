"""Backends, front ends and devices by name: the built-in ones, and those of plug-ins."""

import pkgutil
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from halbuild.errors import Location, UsageError, suggest
from halbuild.host.start_up import starting_up


class Registry:
    """Maps names to `module:attribute` references, and imports each only when it is asked for."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = group
        self._built_in = built_in

    @cached_property
    def _all(self) -> Mapping[str, str]:
        # Scanning the installed packages takes longer than a build with nothing to do.
        from importlib.metadata import entry_points

        plug_ins = {point.name: point.value for point in entry_points(group=self._group)}
        added = sorted(plug_ins.keys() - self._built_in.keys())
        return {**self._built_in, **{name: plug_ins[name] for name in added}}

    def names(self) -> list[str]:
        return list(self._all)

    def adds(self, name: str) -> bool:
        """Whether a plug-in has this name."""
        return name in self._all and name not in self._built_in

    def reference(self, name: str, where: Location | None = None) -> str:
        """What is registered as `name`, without importing it."""
        if found := self._built_in.get(name) or self._all.get(name):
            return found
        raise UsageError(
            f"unknown {self._kind} '{name}'; the registered {self._kind}s are "
            + ", ".join(self._all),
            where,
            hint=suggest(name, self._all, otherwise=""),
        )

    @starting_up()
    def load(self, name: str, where: Location | None = None) -> Any:
        reference = self.reference(name, where)
        try:
            return pkgutil.resolve_name(reference)
        except (ImportError, AttributeError) as error:
            message = f"the {self._kind} '{name}' ({reference}) does not load: {error}"
            raise UsageError(message, where) from error


BACKENDS = Registry(
    "backend",
    "halbuild.backends",
    {
        "vulkan-spirv": "halbuild.backends.vulkan_spirv:VulkanSpirv",
        "llvm-cpu": "halbuild.backends.llvm_cpu:LlvmCpu",
        "cuda": "halbuild.backends.cuda:Cuda",
    },
)

FRONTENDS = Registry(
    "front end",
    "halbuild.frontends",
    {
        language: f"halbuild.frontends:{language.upper()}"
        for language in ("glsl", "hlsl", "slang", "spv", "spvasm", "c", "ll", "bc", "object")
    },
)

JIT_COMPILER = "halbuild.backends.jit:compile_kernel"
"""The runtime's one way to a compiler, for targets with `jit`."""

HOST_BACKEND = "llvm-cpu"
"""The backend whose host targets are built when nothing names any target."""

DEVICES = Registry(
    "device",
    "halbuild.devices",
    {
        "cuda": "halbuild.runtime.cuda:CudaDevice",
        "vulkan": "halbuild.runtime.vulkan:VulkanDevice",
        "local": "halbuild.runtime.local:LocalDevice",
    },
)
