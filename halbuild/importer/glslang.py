"""glslangValidator's flags."""

import re
from dataclasses import replace

from halbuild.importer.compilation import CommandLine, SourceInput, stage_by_suffix
from halbuild.importer.shifts import BindingBase
from halbuild.model.library import DebugLevel, Optimize
from halbuild.model.source import CompilerFlag

_SYNONYMS = {
    "--D": "--define-macro",
    "--U": "--undef-macro",
    "--amb": "--auto-map-bindings",
    "--aml": "--auto-map-locations",
    "--auto-map-binding": "--auto-map-bindings",
    "--entry-point": "-e",
    "--hlsl-iomapper": "--hlsl-iomap",
    "--hlsl-iomapping": "--hlsl-iomap",
    "--iy": "--invert-y",
    "--sep": "--source-entrypoint",
    "--suppress-warnings": "-w",
    "--variable-name": "--vn",
}
_FLAGS: dict[str, CompilerFlag] = {
    "--auto-map-bindings": "auto-bind-uniforms",
    "--hlsl-enable-16bit-types": "hlsl-16bit-types",
    "--hlsl-iomap": "hlsl-iomap",
    "--hlsl-offsets": "hlsl-offsets",
    "--nan-clamp": "nan-clamp",
    "-w": "no-warnings",
}
_OPTIMIZE: dict[str, Optimize] = {"-O": "performance", "-Os": "size"}
_DEBUG: dict[str, DebugLevel] = {"-g": 3, "-g0": 0, "-gV": 3, "-gVS": 3}
# These change what is printed, or what only other stages have.
_NO_EFFECT = re.compile(
    r"-[Cilmqst]|--(absolute-path|auto-map-locations|discard-is-terminate|enhanced-msgs"
    r"|error-column|hlsl-dx-position-w|invert-y|quiet|reflect-.*|spirv-dis|spirv-val|validate-io)"
)
_BASES = {
    flag: kind
    for kind, name, short in [
        ("image", "image", "sib"),
        ("sampler", "sampler", "ssb"),
        ("ssbo", "ssbo", "sbb"),
        ("texture", "texture", "stb"),
        ("uav", "uav", "suavb"),
        ("ubo", "cbuffer", "scb"),
        ("ubo", "ubo", "sub"),
    ]
    for flag in (f"--shift-{name}-binding", f"--shift-{name}-bindings", f"--{short}")
}
_TAKES_TEXT = {"--P", "--preamble-text"}


def read_glslang(line: CommandLine) -> None:
    """Unlike glslc's flags, each of these applies to every source, wherever it stands."""
    every, renamed_from = SourceInput(), ""
    writes_code = never_optimize = False
    values: list[str] | None = None
    for typed in line:
        word = _SYNONYMS.get(typed, typed)
        if values is not None and "." not in word and not word.startswith("-"):
            values.append(word)
            continue
        values = None
        if not word.startswith("-") and not word.endswith(".conf"):
            line.add_input(word, SourceInput())
        elif word in _FLAGS:
            line.flags.add(_FLAGS[word])
        elif word.lower() in _BASES:
            line.bases.append(BindingBase(word, _BASES[word.lower()], values := []))
        elif word in _OPTIMIZE:
            line.optimize = _OPTIMIZE[word]
        elif word == "-Od":
            never_optimize = True
        elif word in _DEBUG:
            line.debug_level = _DEBUG[word]
            if "V" in word:
                line.warn(f"'{word}' becomes -g: halbuild writes no NonSemantic debug information")
        elif word in ("-V", "-V100", "-H"):
            writes_code = True
        elif word.startswith("-G"):
            writes_code = line.opengl = True
        elif word in ("--client", "--target-env"):
            name = line.value(word)
            writes_code |= not name.startswith("spirv")
            if name != "vulkan100":
                line.target(name)
        elif word == "-D":
            every = replace(every, language="hlsl")
        elif word.startswith("-D") or word == "--define-macro":
            line.define(line.value(word) if word.startswith("--") else word[2:])
        elif word.startswith("-U") or word == "--undef-macro":
            line.defines.pop(line.value(word) if word.startswith("--") else word[2:], None)
        elif word.startswith("-I"):
            line.include_dirs.append(line.value(word, "-I"))
        elif word == "-o":
            line.output = line.value(word)
        elif word == "-S":
            every = replace(every, stage=line.value(word))
        elif word == "-e":
            every = replace(every, entry_point=line.value(word))
        elif word == "--source-entrypoint":
            renamed_from = line.value(word)
        elif word == "--glsl-version":
            line.glsl_version = line.value(word)
        elif word == "--depfile":
            line.value(word)
        elif word in ("-x", "--vn"):
            line.other_format(typed)
            if word == "--vn":
                line.value(word)
        elif not _NO_EFFECT.fullmatch(word):
            line.unsupported.append("-P" if word.startswith("-P") else typed)
            values = [] if word.startswith("--") else None
            if word in _TAKES_TEXT:
                line.value(word)

    if never_optimize:
        line.optimize = "none"
    if renamed_from and renamed_from != every.entry_point:
        line.unsupported.append("--source-entrypoint")
        every = replace(every, entry_point=renamed_from)
    if line.output and not (line.inputs and writes_code):
        line.warn("left out: the command names no source, or has no -V")
    line.inputs = [_classified(each.path, every) for each in line.inputs if writes_code]
    if sum(each.stage == "comp" for each in line.inputs) > 1:
        raise line.error("a spec cannot link several sources into one shader", "use #include")


def _classified(path: str, every: SourceInput) -> SourceInput:
    stage = every.stage or stage_by_suffix(re.sub(r"\.[gh]lsl$", "", path))
    return replace(every, path=path, stage=stage)
