"""Keeping a variant's SPIR-V for the runtime, on a target with `jit`."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.model.action import Digest, Workspace
from halbuild.model.library import Configuration, DebugLevel, Optimize
from halbuild.package.manifest import Jit, JitSettings
from halbuild.plan.steps import input_of


class Retain(Struct, frozen=True):
    """Its input is the materialized module, since `configure` forgets the lines that an error at
    run time needs. As with `Serialize`, its products are JSON, its files' digests, and the files.
    """

    backend: str
    configuration: Configuration
    options: Any
    optimize: Optimize
    debug_level: DebugLevel
    exports: tuple[str, ...]
    prefix: str
    """The path of its files under the build folder, without their extensions."""

    def run(self, job: Workspace) -> Sequence[Digest]:
        module = find_backend(self.backend).retain(
            job, input_of(job), self.configuration, self.options, self.debug_level
        )
        settings = JitSettings(
            msgspec.to_builtins(self.options),
            self.optimize,
            self.debug_level,
            self.configuration.subgroup_size,
        )
        spirv_path, settings_path = self._paths
        job.emit(spirv_path, job.store(module.code))
        job.emit(settings_path, job.store(msgspec.json.encode(settings)))
        pairs = zip(self.exports, module.interface.entry_points, strict=True)
        kept = {export: Jit(spirv_path, entry.name, settings_path) for export, entry in pairs}
        stored = (job.store(msgspec.json.encode(each)) for each in (kept, job.emitted))
        return *stored, *job.emitted.values()

    def may_emit(self, path: str) -> bool:
        return path in self._paths

    @property
    def _paths(self) -> tuple[str, str]:
        return f"{self.prefix}.jit.spv", f"{self.prefix}.jit.json"
