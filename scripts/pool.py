"""Generates the CPU thread pool's LLVM IR from its C: python -m scripts.pool

The IR is committed, so that a build of shaders needs no C compiler. One text serves every target,
since the C has only pointers and integers of fixed sizes, and passes no struct by value.
"""

import re
from pathlib import Path

from halbuild.toolchain import clang

PACKAGE = Path(__file__).parents[1] / "halbuild"
SUPPORT = PACKAGE / "backends/llvm_cpu/support"
GENERATED = SUPPORT / "pool.ll"
NOTICE = "; Generated from pool.c by `python -m scripts.pool`. Do not edit.\n"

# Only RISC-V needs 32-bit arguments marked `signext`, and the mark means nothing to the others.
_TARGET = "--target=riscv64-linux-gnu"
_FLAGS = ("-S", "-emit-llvm", "-O2", "-fPIC", "-ffreestanding", "-nostdlibinc", "-Wall", "-Werror")
_PLAIN = ("-fno-unroll-loops", "-fno-strict-aliasing", "-fno-discard-value-names")
_OF_THE_TARGET = re.compile(
    r'^(?:; |source_filename|target |!llvm).*\n| "[\w-]+"(?:="[^"]*")?(?=.* }$)| +; .*'
    r'|^!\d+ = (?!!\{!"branch_weights").*\n|, !(?!prof)[\w.]+ !\d+',
    re.MULTILINE,
)
"""Comments, the attributes that name a CPU, and all metadata but the weights of branches."""


def generated() -> str:
    flags = ["--no-default-config", _TARGET, *_FLAGS, *_PLAIN, f"-I{PACKAGE / 'include'}"]
    text = clang.run(str(SUPPORT), flags, "pool.c").output.decode()
    return NOTICE + re.sub(r"\n{3,}", "\n\n", _OF_THE_TARGET.sub("", text))


if __name__ == "__main__":
    GENERATED.write_text(generated())
