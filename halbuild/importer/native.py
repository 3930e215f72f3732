"""From a run of dxc or slangc to a source that halbuild compiles itself, where that is the same."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from halbuild.errors import CompileError, Diagnostic, display_path
from halbuild.frontends.hlsl import check_same_as_dxc
from halbuild.importer.compilation import CommandLine, Compilation
from halbuild.importer.external import OWN_WORDS
from halbuild.model.source import SLANG_OPTIONS, CompilerFlag, Dialect, RegisterShifts, Source

# Each pattern is an option with its values, which are set off by NULs.
_SHIFT = r"-fvk-([bstu])-shift\0(\d+)\0(all|0)"
_FILES = rf"(?:-(?:o|Fo|depfile)\0)?(?:{'|'.join(map(re.escape, OWN_WORDS))})"
_CAPABILITY = r"(?:spirv_1_\d|spvGroupNonUniform\w*|glsl_4[56]0|(?:sm|cs)_\d_\d)"
_Setting = CompilerFlag | dict[str, Any]
_SLANGC: dict[str, _Setting] = {
    **{"\0".join(words): flag for flag, words in SLANG_OPTIONS.items()},
    "-force-glsl-scalar-layout": "scalar-layout",
    "-preserve-params": "preserve-bindings",
    "-warnings-as-errors\0all": "warnings-as-errors",
    "-O0|-Onone": {"optimize": "none"},
    "-g0": {"debug_level": 0},
    "-g1": {"debug_level": 2},
    "-g[23]?": {"debug_level": 3},
    rf"-(?:profile|capability)\0{_CAPABILITY}(?:\+{_CAPABILITY})*": {},
    r"-O[123]?|-target\0spirv|-stage\0compute|-lang\0(?:slang|hlsl)|-emit-spirv-directly": {},
    r"-matrix-layout-column-major|-fvk-use-entrypoint-name|-Wno-\d+|-warnings-disable\0[\d,]+": {},
}
_DXC: dict[str, _Setting] = {
    "-enable-16bit-types": "hlsl-16bit-types",
    "-fspv-preserve-bindings": "preserve-bindings",
    "-no-warnings": "no-warnings",
    "-WX": "warnings-as-errors",
    "-O[0d]": {"optimize": "none"},
    "-Zi": {"debug_level": 3},
    r"-spirv|-T\0cs_\w+|-O[123]|-fspv-target-env=[\w.]+|-HV\0(?:2018|2021)|-nologo|-Zpc": {},
}
_ONLY_IN_DXC = re.compile(r"\b(__hlsl_dx_compiler|__HLSL_VERSION|__SHADER_TARGET_M\w+|__DXC_\w+)")


class _NeedsCompiler(Exception):
    """The message says why."""


def without_compiler(each: Compilation, line: CommandLine) -> Compilation:
    """`each` runs its compiler through `generate`, and still does if that makes a difference."""
    try:
        return _as_hlsl(each, line) if line.program == "dxc" else _as_slang(each, line)
    except _NeedsCompiler as reason:
        line.warn(f"the spec runs {line.program}, since {reason}")
        return each


def _as_slang(each: Compilation, line: CommandLine) -> Compilation:
    if not each.source.endswith((".slang", ".hlsl")):
        raise _NeedsCompiler("the source is not Slang or HLSL")
    native = _with_options(replace(each, language="slang", entry_point=""), _SLANGC, line)
    for option, value in pairwise(each.generate):
        if option == "-lang" and not each.source.endswith(f".{value}"):
            raise _NeedsCompiler(f"a spec has no equivalent of '-lang {value}' for this file")
    if "row-major" in native.flags and "-matrix-layout-column-major" in each.generate:
        raise _NeedsCompiler("the command names both matrix layouts")
    if native.register_shifts and (idle := re.search(r"(\S+-shift) 0 ", " ".join(each.generate))):
        # Even a shift by nothing makes Slang number the resources that have no register anew.
        raise _NeedsCompiler(f"a spec has no equivalent of '{idle[1]} 0'")
    message = "halbuild compiles this with the Slang of `halbuild[slang]`, in place of slangc"
    line.warn(message, "with --keep-compilers, the spec runs slangc")
    code = line.headers.all_code(each.source, each.include_dirs)
    is_main = native.entry_point == "main" if native.entry_point else re.search(r"\bmain\b", code)
    if not is_main and "-fvk-use-entrypoint-name" not in each.generate:
        message = "an entry point keeps its name, where slangc calls a module's only one 'main'"
        line.warn(message, "a host that names it must take the name from the manifest")
    return native


def _as_hlsl(each: Compilation, line: CommandLine) -> Compilation:
    native = _with_options(replace(each, language="hlsl"), _DXC, line)
    if found := _ONLY_IN_DXC.search(line.headers.all_code(each.source, each.include_dirs)):
        raise _NeedsCompiler(f"the source tests {found[0]}")
    for header in line.headers.inclusions(each.source, each.include_dirs):
        if not header.is_same_with(each.include_dirs):
            raise _NeedsCompiler(f"halbuild would not find the same '{header.name}'")
    source = Source(
        native.source,
        "hlsl",
        native.defines,
        native.include_dirs,
        native.entry_point,
        native.flags,
        register_shifts=native.register_shifts,
    )
    versions = each.environment.vulkan, each.environment.spirv
    vulkan, spirv = ((1, int(version[-1])) for version in versions)
    is_2021 = ("-HV", "2018") not in pairwise(each.generate)
    try:
        check_same_as_dxc(_TrialJob(), source, Dialect(vulkan, spirv), short_circuits=is_2021)
    except CompileError as error:
        where = error.diagnostics[0].where
        place = f"{display_path(where.path)}:{where.line}" if where else "the source"
        raise _NeedsCompiler(f"halbuild's own HLSL refuses {place}: {error.message}") from None
    message = "halbuild compiles this HLSL itself, in place of dxc"
    line.warn(message, "with --keep-compilers, the spec runs dxc")
    return native


def _with_options(each: Compilation, known: dict[str, _Setting], line: CommandLine) -> Compilation:
    native = replace(each, optimize="performance", generate=(), inputs=())
    entries: list[str] = []
    arguments: list[str] = []
    for words, setting in _options(each.generate[1:], known):
        if isinstance(setting, str):
            native = replace(native, flags=tuple(sorted({*native.flags, setting})))
        elif setting is not None:
            native = replace(native, **setting)
        elif words[0] in ("-entry", "-E"):
            entries.append(words[1])
        elif words[0] == "-specialize":
            arguments.append(words[1])
        elif words[0].endswith("-shift"):
            code = line.headers.all_code(each.source, each.include_dirs)
            # An import may bring in resources of other sets, too.
            if words[2] != "all" and re.search(r"\bspace[1-9]|\bimport\b|ParameterBlock", code):
                raise _NeedsCompiler(
                    f"'{words[0]}' is for one set, and a spec's shifts are for all"
                )
            shift = {words[0].split("-")[2]: int(words[1])}
            shifts = replace(native.register_shifts or RegisterShifts(), **shift)
            native = replace(native, register_shifts=shifts)
    if len(entries) > 1:
        raise _NeedsCompiler("the command names several entry points")
    if arguments and not entries:
        raise _NeedsCompiler("'-specialize' is not for an entry point")
    generics = f"<{', '.join(arguments)}>" if arguments else ""
    return replace(native, entry_point=entries[0] + generics) if entries else native


def _options(
    words: tuple[str, ...], known: dict[str, _Setting]
) -> Iterator[tuple[list[str], _Setting | None]]:
    """Each option with its values, and its setting unless that depends on the values."""
    patterns = known | dict.fromkeys([_FILES, _SHIFT, r"-(?:entry|E|specialize)\0[^\0]+"])
    rest = "".join(f"{word}\0" for word in words)
    while rest:
        for pattern, setting in patterns.items():
            if found := re.match(f"(?:{pattern})\0", rest):
                yield found[0].split("\0"), setting
                rest = rest[found.end() :]
                break
        else:
            raise _NeedsCompiler("a spec has no equivalent of '{}'".format(*rest.split("\0")))


class _TrialJob:
    """For a compilation of which only the success counts."""

    target, root, dumping = "", "", False

    def read(self, path: str, view: str = "") -> bytes | None:
        try:
            return Path(path).read_bytes()
        except OSError:
            return None

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        pass

    def warn(self, warning: Diagnostic) -> None:
        pass

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        return compute()
