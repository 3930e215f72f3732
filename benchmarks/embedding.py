"""What it costs a C compiler to take in 50 MB of SPIR-V: `python -m benchmarks.embedding`.

The library is 2,000 distinct kernels, each of which carries a table. The time is the median of the
runs, and the memory is the most that the compiler or its assembler held.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import halbuild
from halbuild.toolchain.tools import CLANG

_TABLE_LENGTH = 1220  # which makes a kernel 25 KB
_KERNEL = """#version 450
layout(binding = 0) buffer Y {{ uint y[]; }};
layout(push_constant) uniform Push {{ uint n; }};
const uint table[] = {{ {table} }};
void main() {{ y[gl_GlobalInvocationID.x] = table[n] + SEED; }}
"""
_SPEC = """
module: big
embed: {embed}
targets: [vulkan-spirv]
executables:
  "k{{seed}}":
    source: kernel.comp
    defines: {{SEED: "{{seed}}"}}
    optimize: none
    matrix: {{seed: 1..{kernels}}}
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def build(folder: Path, embed: str, kernels: int) -> int:
    """Returns how many bytes of SPIR-V there are."""
    table = ", ".join(f"{n * 2654435761 % 2**32}u" for n in range(_TABLE_LENGTH))
    (folder / "kernel.comp").write_text(_KERNEL.format(table=table))
    (folder / "big.yaml").write_text(_SPEC.format(embed=embed, kernels=kernels))
    halbuild.build(folder / "big.yaml", output=folder / "build", cache=False)
    return sum(path.stat().st_size for path in folder.glob("build/binaries/*.spv"))


def compile_once(command: list[str]) -> Cost:
    # A child's peak memory starts at its parent's, so GNU time, which is small, stands between.
    start = time.perf_counter()
    timed = ["time", "--format=%U %S %M", *command]
    done = subprocess.run(timed, check=True, stderr=subprocess.PIPE, text=True)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - start, user + system, kilobytes * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--embed", nargs="+", default=["c", "portable-c"])
    arguments = parser.parse_args()
    compilers = {"gcc": ["gcc"], "g++": ["g++", "-xc++"], "clang": [str(*CLANG.files())]}
    print("| `embed` | SPIR-V | Compiler | Time | CPU time | Memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        source, output = os.path.join(scratch, "build/c/big_embed.c"), Path(scratch, "big.o")
        for embed in arguments.embed:
            size = build(Path(scratch), embed, arguments.kernels)
            for name, compiler in compilers.items():
                command = [*compiler, "-O2", "-g", "-c", source, "-o", str(output)]
                costs = [compile_once(command) for _ in range(arguments.runs)]
                assert output.stat().st_size > size
                print(
                    f"| `{embed}` | {size / 1e6:.1f} MB | {name} "
                    f"| {statistics.median(cost.seconds for cost in costs):.2f} s "
                    f"| {statistics.median(cost.cpu_seconds for cost in costs):.2f} s "
                    f"| {max(cost.megabytes for cost in costs):.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
