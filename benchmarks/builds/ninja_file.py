"""The Ninja build that halbuild is compared with: one glslc for each variant, with depfiles."""

import re
import shlex

from halbuild.importer.compilation import Compilation
from halbuild.importer.glslc import FLAGS, OPTIMIZE


def glslc_flags(each: Compilation, prefix: str) -> list[str]:
    """`prefix` leads from the working folder to the sources."""
    return [
        *("-fshader-stage=compute", f"-x{each.language}", f"-fentry-point={each.entry_point}"),
        f"--target-env=vulkan{each.environment.vulkan}",
        f"--target-spv=spv{each.environment.spirv}",
        *(flag for flag, level in OPTIMIZE.items() if level == each.optimize),
        *(flag for flag, name in FLAGS.items() if name in each.flags),
        *["-g"] * (each.debug_level == 3),
        *(f"-I{prefix}{folder}" for folder in each.include_dirs),
        *(f"-D{name}={value}" for name, value in each.defines),
    ]


def ninja_rule() -> str:
    return """builddir = out
rule glslc
  command = ./glslc -o $out -MD -MF $out.d $flags $in
  description = glslc $out
  depfile = $out.d
  deps = gcc
"""


def ninja_edge(name: str, each: Compilation) -> str:
    output, source = (re.sub("[$ :]", r"$\g<0>", path) for path in (name, each.source))
    flags = shlex.join(glslc_flags(each, "src/")).replace("$", "$$")
    return f"build out/{output}.spv: glslc src/{source}\n  flags = {flags}\n"
