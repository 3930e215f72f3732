"""A made-up kernel library that costs a compiler about as much as ggml's Vulkan shaders do.

The kernels are there to be compiled: nothing runs them.
"""

import random
import shlex
import shutil
from math import ceil
from pathlib import Path
from string import Template

from benchmarks.library.catalogue import ACTIVATIONS, Variant, variants
from benchmarks.library.formats import decode_header, types_header

HEADER = "include/types.glsl"
"""What every kernel includes."""
SMALL_KERNEL = "set0/map0.comp"
"""An element-wise kernel with one variant."""

_HERE = Path(__file__).parent
_UNARY = ["abs({})", "exp({})", "tanh({})", "sqrt(abs({}))", "floor({})", "1.0 / (1.0 + exp(-{}))"]
_BINARY = ["({} + {})", "({} * {})", "({} - {})", "max({}, {})", "min({}, {})"]


def generate(folder: Path, scale: float = 1) -> Path:
    """Write the sources, and return the path of their glslc commands, which run in `folder`.

    A scale above 1 adds sets of sources with other constants, so that no two variants are equal
    work. A scale below 1 takes an even sample of the variants.
    """
    shutil.copytree(_HERE / "include", folder / "include")
    (folder / HEADER).write_text(types_header())
    (folder / "include/decode.glsl").write_text(decode_header())
    functions = (
        f"float {name}(float x) {{\n    const float y = p.alpha;\n"
        f"    return {_formula(random.Random(name), 2)};\n}}\n"
        for name in ACTIVATIONS
    )
    (folder / "include/activations.glsl").write_text("\n".join(functions))

    catalogue, commands = variants(), []
    for number in range(ceil(scale)):
        share = min(1, scale - number)
        (folder / f"set{number}").mkdir()
        for index, variant in enumerate(catalogue):
            source = f"set{number}/{variant.source}.comp"
            if int(index * share) < int((index + 1) * share) or source == SMALL_KERNEL:
                if not (folder / source).exists():
                    (folder / source).write_text(_source(variant.template, random.Random(source)))
                commands.append(_command(variant, source, f"set{number}_" if number else ""))
    (folder / "commands.txt").write_text("\n".join(commands) + "\n")
    return folder / "commands.txt"


def _source(template: str, rng: random.Random) -> str:
    text = Template((_HERE / f"templates/{template}.comp").read_text())
    gain = f"{rng.uniform(0.5, 2):.6f}"
    return text.substitute(gain=gain, formula=f"{_formula(rng, 2)} * {gain}")


def _formula(rng: random.Random, depth: int) -> str:
    """An expression in `x` and `y`."""
    left, right = (_formula(rng, depth - 1) for _ in "xy") if depth > 1 else "xy"
    return rng.choice(_BINARY).format(rng.choice(_UNARY).format(left), right)


def _command(variant: Variant, source: str, prefix: str) -> str:
    flags = [f"--target-env={variant.env}", *["-O"] * variant.optimize, "-Iinclude"]
    flags += (f"-D{name}={value}" for name, value in variant.defines.items())
    return shlex.join(["glslc", *flags, source, "-o", f"{prefix}{variant.name}.spv"])
