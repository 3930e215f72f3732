"""glslc's flags."""

import re
from dataclasses import replace

from halbuild.importer.compilation import CommandLine, SourceInput, stage_by_suffix
from halbuild.importer.shifts import BindingBase
from halbuild.model.library import Optimize
from halbuild.model.source import CompilerFlag

FLAGS: dict[str, CompilerFlag] = {
    "-fauto-bind-uniforms": "auto-bind-uniforms",
    "-fhlsl-16bit-types": "hlsl-16bit-types",
    "-fhlsl-iomap": "hlsl-iomap",
    "-fhlsl-offsets": "hlsl-offsets",
    "-fnan-clamp": "nan-clamp",
    "-fpreserve-bindings": "preserve-bindings",
    "-w": "no-warnings",
    "-Werror": "warnings-as-errors",
}
OPTIMIZE: dict[str, Optimize] = {"-O": "performance", "-Os": "size", "-O0": "none"}
_NO_CODE = {"-E", "-M", "-MM", "-h", "--help", "--show-limits", "--version"}
# A compute shader has neither locations nor a position.
_NO_EFFECT = {"-c", "-MD", "-mfmt=bin", "-fauto-map-locations", "-finvert-y"}
_REGISTER = re.compile(
    r"[a-z]?\d+|comp|compute|vert|vertex|frag|fragment|geom|geometry|tes[ce]|tesscontrol|tesseval"
)
_BASE = re.compile(r"-f(cbuffer|image|sampler|ssbo|texture|uav|ubo)-binding-base")


def read_glslc(line: CommandLine) -> None:
    following = SourceInput()
    values: list[str] | None = None
    for word in line:
        flag, _, value = word.partition("=")
        if values is not None and _REGISTER.fullmatch(word):
            values.append(word)
            continue
        values = None
        if word == "-" or not word.startswith("-"):
            stage = following.stage or stage_by_suffix(word)
            line.add_input(word, replace(following, stage=stage))
        elif word in _NO_CODE:
            line.inputs.clear()
            return
        elif word in FLAGS:
            line.flags.add(FLAGS[word])
        elif word in OPTIMIZE:
            line.optimize = OPTIMIZE[word]
        elif word == "-g":
            line.debug_level = 3
        elif word.startswith("-D"):
            line.define(word[2:])
        elif word.startswith("-U"):
            line.defines.pop(line.value(word, "-U"), None)
        elif word.startswith("-I"):
            line.include_dirs.append(line.value(word, "-I"))
        elif word.startswith("-o"):
            line.output = line.value(word, "-o")
        elif word.startswith("-x"):
            language = line.value(word, "-x")
            if language not in ("glsl", "hlsl"):
                raise line.error(f"unknown language '{language}'")
            following = replace(following, language="hlsl" if language == "hlsl" else "glsl")
        elif word.startswith(("-MF", "-MT")):
            line.value(word, word[:3])
        elif flag in ("--target-env", "--target-spv"):
            line.target(value)
        elif flag == "-fshader-stage":
            following = replace(following, stage=value)
        elif flag == "-fentry-point":
            following = replace(following, entry_point=value)
        elif flag == "-std":
            line.glsl_version = value
        elif base := _BASE.fullmatch(word):
            line.bases.append(BindingBase(word, base[1].replace("cbuffer", "ubo"), values := []))
        elif word in _NO_EFFECT:
            pass
        elif flag in ("-S", "-mfmt"):
            line.other_format(word)
        else:
            line.unsupported.append(flag)
            values = [] if "binding" in word else None
            if word == "-flimit-file":
                line.value(word)
    if not line.inputs and line.output:
        line.warn("left out: the command names no source")
