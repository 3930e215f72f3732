"""Native code for a kernel that is specialised at run time: from memory, from disk, or compiled.

Only the last of these imports a compiler.
"""

import hashlib
import importlib.util
import os
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from halbuild.cache import upkeep
from halbuild.cache.store import Store
from halbuild.errors import (
    CompileError,
    DeviceError,
    HalbuildError,
    Location,
    PackageError,
    ToolchainError,
)
from halbuild.host.fork import fork_lock
from halbuild.host.machine import user_cache
from halbuild.model.action import Digest, digest_of
from halbuild.model.layout import Layout
from halbuild.package.archive import Package
from halbuild.package.manifest import Export, JitSettings, Variant
from halbuild.registry import BACKENDS, JIT_COMPILER

Memoize = Callable[[object, Callable[[], bytes]], bytes]
"""As `Job.memoize`."""


class JitRequest(Struct, frozen=True):
    """With the compiler, this determines the code."""

    backend: str
    settings: JitSettings
    spirv: bytes
    """It has no open constant."""
    entry_point: str
    layout: Layout
    module: str
    name: str
    """The export. Its symbol has both names, as in the package, for a profiler to show."""


class CompiledKernel(Struct, frozen=True):
    binary: bytes
    entry_point: str
    shared_bytes: int


_results: dict[Digest, bytes] = {}


def compiled(package: Package, variant: Variant, export: Export, spirv: bytes) -> CompiledKernel:
    """`export` and `spirv` are specialised already."""
    assert export.jit
    try:
        settings = msgspec.json.decode(package.read(export.jit.settings), type=JitSettings)
    except msgspec.DecodeError as error:
        message = f"{export.jit.settings} is damaged: {error}"
        raise PackageError(message, Location(package.path), hint="build it again") from None
    names = package.manifest.module, export.name
    layout = export.layout.without_lengths()
    request = JitRequest(variant.backend, settings, spirv, export.jit.entry_point, layout, *names)

    def memoize(key: object, compute: Callable[[], bytes]) -> bytes:
        return _cached(["jit", _compiler_identity(variant.backend), key], compute)

    def compile() -> bytes:
        compile_kernel = pkgutil.resolve_name(JIT_COMPILER)
        return msgspec.msgpack.encode(compile_kernel(request, variant.targets[0], memoize))

    try:
        # The compiler is not made for threads, and a child must not inherit LLVM's lock.
        with fork_lock:
            return msgspec.msgpack.decode(memoize(request, compile), type=CompiledKernel)
    except CompileError as error:
        # The hints are about the spec, which is of no use to the caller.
        raise DeviceError.of(
            replace(d, message=f"in '{export.name}', specialised so, {d.message}", hint="")
            for d in error.diagnostics
        ) from None


def _cached(subject: object, compute: Callable[[], bytes]) -> bytes:
    """The builds' cache holds the results. If it cannot be used, a kernel must still run."""
    if (key := digest_of(msgspec.msgpack.encode(subject))) in _results:
        return _results[key]
    folder = os.path.abspath(os.environ.get("HALBUILD_CACHE") or user_cache("cache"))
    limit, result = upkeep.size_limit(os.environ.get("HALBUILD_CACHE_SIZE")), None
    with suppress(OSError):
        result = Store(folder).entry(key)
    if result is None:
        result = compute()
        with suppress(OSError, HalbuildError), upkeep.using(folder, limit):
            Store(folder).put_entry(key, result)
    return _results.setdefault(key, result)


@cache
def _compiler_identity(backend: str) -> Digest:
    """halbuild's files have the lowering and the pins of the tools, and llvmlite's version names
    its LLVM. Finding out which files a backend imports would take longer than hashing them all."""
    seen = hashlib.sha256(os.fsencode(os.environ.get("HALBUILD_TOOLCHAIN", "")))
    seen.update(_origin_of("llvmlite").with_name("_version.py").read_bytes())
    owner = BACKENDS.reference(backend).partition(":")[0].partition(".")[0]
    for origin in map(_origin_of, sorted({"halbuild", owner})):
        # A plug-in that is one file lies among all the other installed packages.
        for path in _files_below(origin.parent) if origin.stem == "__init__" else [origin]:
            seen.update(hashlib.sha256(path.read_bytes()).digest())
    return seen.hexdigest()


def _files_below(folder: Path) -> Iterator[Path]:
    """Hidden files are left out: an editor's swap file changes, and its lock is a broken link."""
    for parent, _, names in sorted(os.walk(folder)):
        if not parent.endswith("__pycache__"):
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _origin_of(package: str) -> Path:
    found = importlib.util.find_spec(package)
    if not found or not found.origin:
        message = f"specialising a kernel at run time needs {package}, which is not installed"
        raise ToolchainError(message, hint=f"pip install {package}")
    return Path(found.origin)
