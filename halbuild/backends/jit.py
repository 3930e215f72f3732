"""A backend's stages, run in the runtime's process for one kernel that it has specialised.

The runtime knows this module only by its name in the registry, and loads it on a miss in its cache.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, cast

import msgspec

from halbuild.backends.base import Backend, find_backend
from halbuild.errors import Diagnostic, PackageError, SpecError, ToolchainError
from halbuild.frontends.spirv import reflected
from halbuild.model.action import Digest, Workspace, digest_of
from halbuild.model.bucket import Bucket, Destination, Part
from halbuild.model.library import Configuration, Declared
from halbuild.runtime.jit import CompiledKernel, JitRequest, Memoize


def compile_kernel(request: JitRequest, target: str, memoize: Memoize) -> CompiledKernel:
    """`target` is for errors. Raises CompileError, or ToolchainError if a tool is missing."""
    backend, settings, name = find_backend(request.backend), request.settings, request.name
    options, level = _options(backend, settings.options), settings.debug_level
    _check_tools(backend, options, target)
    job = cast(Workspace, _MemoryJob(target, memoize))
    configuration = Configuration(
        (Declared(request.entry_point, request.layout),),
        subgroup_size=settings.subgroup_size,
        is_retained=True,
    )
    module = backend.configure(job, reflected(request.spirv), configuration, options, level)
    module = backend.translate(job, module, settings.optimize, level)
    part = Part(name, job.store(module.code), module.interface, (name,))
    bucket = backend.link(job, Bucket(request.module, name, (part,)))
    paths = backend.serialize(job, bucket, Destination(level, "", "", "", None))
    entry = dict(bucket.exports())[name]
    return CompiledKernel(job.load(job.emitted[paths[name]]), entry.name, entry.shared_bytes)


def _options(backend: Backend[Any], given: dict[str, Any]) -> Any:
    """A key or a value that a later halbuild has added shapes the code, so it cannot be ignored."""
    try:
        if unknown := sorted(given.keys() - {field.name for field in fields(backend.Options)}):
            raise SpecError(f"it has the key `{unknown[0]}`")
        options: Any = msgspec.convert(given, backend.Options)
        backend.resolve(options)  # LLVM would abort the process for a CPU that it does not know.
    except (SpecError, msgspec.ValidationError) as error:
        reason = error.message if isinstance(error, SpecError) else error
        message = f"this halbuild cannot compile for the package's target: {reason}"
        raise PackageError(message, hint="upgrade halbuild") from None
    return options


def _check_tools(backend: Backend[Any], options: Any, target: str) -> None:
    """A build would install what is missing, but a program that runs kernels downloads nothing."""
    tools = [*backend.tools("link", ""), *backend.tools("serialize", "")]
    tools += backend.link_tools(options)
    if missing := list(dict.fromkeys(tool.name for tool in tools if not tool.installed())):
        raise ToolchainError(
            f"specialising a kernel of the target '{target}' needs {' and '.join(missing)}",
            hint=f"run `halbuild toolchain --install {' '.join(missing)}` once with a network, or "
            "set HALBUILD_TOOLCHAIN to a folder that has the tools, such as /usr",
        )


class _MemoryJob:
    """As much of a `Workspace` as the stages use for a shader, which has no other file to read."""

    root, dumping = "", False

    def __init__(self, target: str, memoize: Memoize) -> None:
        self.target, self.memoize = target, memoize
        self.emitted: dict[str, Digest] = {}
        self._blobs: dict[Digest, bytes] = {}

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        pass

    def warn(self, warning: Diagnostic) -> None:
        """The build has given the kernel's warnings."""

    def store(self, data: bytes) -> Digest:
        self._blobs[digest := digest_of(data)] = data
        return digest

    def load(self, digest: Digest) -> bytes:
        return self._blobs[digest]

    def emit(self, path: str, digest: Digest) -> None:
        self.emitted[path] = digest
