"""Which of spirv-opt's passes a variant gets."""

from collections.abc import Iterator

from halbuild.errors import CompileError
from halbuild.model.library import DebugLevel, Optimize
from halbuild.model.module import Interface, Module

_USUAL: dict[Optimize, list[str]] = {"performance": ["-O"], "size": ["-Os"], "none": []}
# A constant that these freeze looks just like one that is dropped because nothing uses it.
_SPECIALIZING = ("--freeze-spec-const", "--set-spec-const-default-value")


def passes_for(module: Module, optimize: Optimize, debug_level: DebugLevel) -> list[str]:
    attributes = module.interface.attributes
    if "passes" in attributes:
        passes = attributes["passes"].split("\n")
        if flag := next((each for each in passes if each.startswith(_SPECIALIZING)), None):
            message = f"after {flag}, the manifest would be wrong about the constants"
            raise CompileError(message, hint="set them with `specialize`", about="optimize")
    elif passes := _USUAL[optimize]:
        strip = ["--strip-debug"] * (debug_level == 1)
        fold = ["--fold-spec-const-op-composite"] * ("specialized" in attributes)
        passes = [*strip, *fold, *passes]
    if debug_level == 0:
        # A printf is part of the kernel, though SPIR-V counts it as non-semantic.
        prints = b"NonSemantic.DebugPrintf" in module.code
        return [*["--strip-nonsemantic"] * (not prints), "--strip-debug", *passes]
    return passes


def check_same_interface(before: Module, code: bytes) -> None:
    """The manifest describes the code as it was before a spec's own passes ran."""
    from halbuild.frontends.spirv import reflected

    was = set(_needs(reflected(before.code).interface))
    if new := next((need for need in _needs(reflected(code).interface) if need not in was), None):
        raise CompileError(
            f"the passes change the kernel's interface: it now has {new}",
            hint="to build what they make of it, run spirv-opt through `generate`",
            about="optimize",
        )


def _needs(interface: Interface) -> Iterator[str]:
    """What a host or a device must provide. A pass may drop any of it."""
    yield from (f"the capability {name}" for name in interface.requires)
    for entry in interface.entry_points:
        assert entry.layout
        yield f"the workgroup size {list(entry.workgroup_size)}"
        yield from (f"{b.count} {b.type} at {b}" for b in entry.layout.bindings)
        yield from (
            f"{c.dtype} at push constant byte {c.offset}" for c in entry.layout.push_constants
        )
