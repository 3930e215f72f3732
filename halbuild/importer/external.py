"""The flags of dxc and slangc, as a command for `generate`.

Only the flags for files, defines, the stage and the target are read. The others stay as typed, for
`native` to read.
"""

import os
import re
from dataclasses import replace

from halbuild.importer.compilation import CommandLine, SourceInput

_SOURCE = re.compile(r"(?i)(?!-).*\.(hlsli?|slang|fx|comp|compute|cs|glsl)")
_COMMON = ("-D{define}", "-I{include_dir}")
OWN_WORDS = (*_COMMON, "{source}", "{output}", "{depfile}")
"""The arguments with placeholders that are put into a command here."""
_DXC_TAKES_VALUE = re.compile(r"-(D|I|T|E|MF|Vn|F(?:o|c|h|e|d|i|re|rs|sh))")
_SLANGC_OTHER_OUTPUTS = re.compile(r"-(reflection-json|source-embed-(style|name|language))")


def read_dxc(line: CommandLine) -> None:
    words, stage, writes_code = [*_COMMON], "", True
    for word in line:
        if word[:1] == "/" and not (_SOURCE.fullmatch(word) or os.path.exists(word)):
            word = f"-{word[1:]}"  # dxc takes both prefixes, on every system.
        flag = found[0] if (found := _DXC_TAKES_VALUE.match(word)) else ""
        value = line.value(word, flag) if flag else ""
        if flag == "-D":
            line.define(value if "=" in value else f"{value}=1")
        elif flag == "-I":
            line.include_dirs.append(value)
        elif flag in ("-T", "-E"):
            stage = value.partition("_")[0] if flag == "-T" else stage
            words += [flag, value]
        elif flag == "-Fo" or (flag == "-Fh" and not line.output):
            line.output = value
        elif flag == "-MF" or word in ("-M", "-MD", "-P", "--version", "-help", "--help", "-?"):
            writes_code = False
        elif _SOURCE.fullmatch(word):
            line.add_input(word, SourceInput())
        elif not flag:
            words.append(word)
            if word.startswith("-fspv-target-env="):
                for name in re.findall(r"[a-z]+\d\.\d", word.replace("universal", "spirv")):
                    line.target(name)
        if flag in ("-Fh", "-Fc"):
            line.other_format(flag)
        elif flag.startswith("-F") and flag != "-Fo":
            line.warn(f"'{flag}' is dropped: halbuild keeps only the code")
    if not writes_code and not line.output:
        line.inputs.clear()
    elif "-spirv" not in words:
        line.inputs.clear()
        line.warn("left out: without -spirv, dxc writes DXIL")
    else:
        _finish(
            line, "compute" if stage == "cs" else stage, [*words, "{source}", "-Fo", "{output}"]
        )


def read_slangc(line: CommandLine) -> None:
    """The order is kept, since a flag applies to the source or the entry point before it."""
    words, stages, targets = [*_COMMON, "-depfile", "{depfile}"], set(), set()
    for word in line:
        if word.startswith("-D"):
            line.define(line.value(word, "-D"))
        elif word.startswith("-I"):
            line.include_dirs.append(line.value(word, "-I"))
        elif word == "-depfile":
            line.value(word)
        elif _SLANGC_OTHER_OUTPUTS.fullmatch(word):
            line.value(word)
            line.other_format(word)
        elif word == "-o":
            if line.output:
                raise line.error("an executable has one output", "write a command for each -o")
            line.output = line.value(word)
            words += [word, "{output}"]
        elif word in ("-stage", "-target", "-profile", "-capability"):
            words += [word, value := line.value(word)]
            if word == "-target":
                targets.add(value)
            elif word == "-stage" or re.match("[a-z]s_", value):
                stages.add("compute" if value.startswith("cs_") else value)
        elif _SOURCE.fullmatch(word):
            line.add_input(word, SourceInput())
            words.append("{source}")
        else:
            words.append(word)
    if (targets or {os.path.splitext(line.output)[1]}) not in ({"spirv"}, {".spv"}):
        if line.inputs:
            line.warn("left out: this run of slangc writes something other than SPIR-V")
        line.inputs.clear()
        return
    minor = _spirv_minor(" ".join(words))
    line.target({"6": "vulkan1.3", "5": "vulkan1.2"}.get(minor, "vulkan1.1"))
    line.target(f"spirv1.{max(minor, '3')}")
    if not stages and line.inputs:  # The source's attributes then say what its entry points are.
        code = line.headers.code(line.inputs[0].path)
        stages.add("compute" if "numthreads" in code.lower() or not code else "other")
    words += [] if line.output else ["-o", "{output}"]
    _finish(line, "compute" if "compute" in stages else "other", words)


def _spirv_minor(options: str) -> str:
    """slangc writes the newest SPIR-V that its profile or a capability asks for."""
    least = "0" if "-profile " in options else "5"
    if model := re.search(r"-profile (?:sm|cs)_6_(\d+)", options):
        least = "3" if int(model[1]) < 3 else "4" if int(model[1]) < 8 else "5"
    return max([least, *re.findall(r"spirv_1_([0-6])", options)])


def _finish(line: CommandLine, stage: str, words: list[str]) -> None:
    if len(line.inputs) != 1:
        message = f"cannot tell which one file {line.program} compiles"
        raise line.error(message, "write this executable's `generate` by hand")
    line.inputs = [replace(line.inputs[0], stage=stage, language="spv")]
    # The command will run in the spec's folder, so the files that it names get new paths.
    files = {word for word in words if "." in word and os.path.isfile(line.path(word))}
    line.generate = [line.path(word) if word in files else word for word in words]
